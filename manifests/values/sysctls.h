// The sysctls that Kubernetes calls safe: each belongs to a namespace, and lets a pod take nothing from the others.
#pragma once

#include <algorithm>

#include "base/text.h"

namespace podkeeper::manifests {

inline constexpr std::string_view kSafeSysctlNames =
    "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports "
    "net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range net.ipv4.tcp_fin_timeout "
    "net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time net.ipv4.tcp_rmem "
    "net.ipv4.tcp_syncookies net.ipv4.tcp_wmem";

// A name may be written with slashes for its dots.
inline bool is_safe_sysctl(std::string name) {
  std::ranges::replace(name, '/', '.');
  return has_word(kSafeSysctlNames, name);
}

// The other safe ones belong to the IPC namespace.
inline bool is_network_sysctl(std::string_view name) { return name.starts_with("net"); }

}  // namespace podkeeper::manifests
