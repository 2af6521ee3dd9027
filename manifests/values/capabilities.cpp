#include "manifests/values/capabilities.h"

#include "base/text.h"

namespace podkeeper::manifests {

std::vector<std::string_view> capability_names() {
  return words(
      "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE "
      "NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT "
      "SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP "
      "MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE");
}

std::optional<std::uint64_t> capability_mask(std::string_view name) {
  const std::string wanted = lower_case(name);
  if (wanted == "all") return UINT64_MAX;
  std::uint64_t bit = 1;
  for (const std::string_view known : capability_names()) {
    if (wanted == lower_case(known) || wanted == "cap_" + lower_case(known)) return bit;
    bit <<= 1U;
  }
  return std::nullopt;
}

}  // namespace podkeeper::manifests
