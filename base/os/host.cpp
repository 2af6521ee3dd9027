#include "base/os/host.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/text.h"

namespace podkeeper {
namespace {

std::string kernel_random(const char* name) {
  return std::string{trim(read_file(Path{"/proc/sys/kernel/random"} / name).value_or(""))};
}

std::string default_interface() {
  const std::string routes = read_file("/proc/net/route").value_or("");
  for (const std::string_view line : split(routes, '\n')) {
    const auto columns = words(line);
    if (columns.size() > 1 && columns[1] == "00000000") return std::string{columns[0]};
  }
  return "";
}

}  // namespace

std::string boot_id() { return kernel_random("boot_id"); }

std::string random_uuid() { return kernel_random("uuid"); }

void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

std::vector<HostAddress> host_addresses() {
  std::vector<HostAddress> found;
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return found;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    if ((entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    if (std::string_view{entry->ifa_name}.starts_with("podkeeper")) continue;
    const Ipv4 address{ntohl(reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr.s_addr)};
    found.push_back({address.text(), entry->ifa_name});
  }
  ::freeifaddrs(list);
  return found;
}

std::string host_address() {
  const std::vector<HostAddress> all = host_addresses();
  if (all.empty()) return kLoopback.text();
  const auto preferred = std::ranges::find(all, default_interface(), &HostAddress::device);
  return (preferred != all.end() ? *preferred : all.front()).address;
}

std::string address_toward(Ipv4 peer) {
  sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(1), .sin_addr = {htonl(peer.bits)}};
  socklen_t size = sizeof place;
  // Nothing is sent.
  const UniqueFd socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  const bool is_routed = socket && ::connect(socket.get(), reinterpret_cast<sockaddr*>(&place), size) == 0 &&
                         ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&place), &size) == 0;
  return is_routed ? Ipv4{ntohl(place.sin_addr.s_addr)}.text() : "";
}

bool has_default_route() { return !default_interface().empty(); }

// Only its own addresses does a host reach from themselves.
bool host_has_address(Ipv4 address) { return address_toward(address) == address.text(); }

std::int64_t processor_count() { return ::sysconf(_SC_NPROCESSORS_ONLN); }

std::int64_t most_tasks() {
  const auto limit = [](const char* file) { return parse_integer(trim(read_file(file).value_or(""))).value_or(0); };
  return std::min(limit("/proc/sys/kernel/pid_max"), limit("/proc/sys/kernel/threads-max"));
}

std::int64_t memory_figure(std::string_view name) {
  return keyed_number(read_file("/proc/meminfo").value_or(""), std::string{name} + ":") * 1024;
}

std::uint64_t bounding_capabilities() {
  std::uint64_t mask = 0;
  for (unsigned number = 0; number < 64; ++number) {
    if (::prctl(PR_CAPBSET_READ, number) == 1) mask |= std::uint64_t{1} << number;
  }
  return mask;
}

Path own_executable() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

void die_with_parent(pid_t parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The kernel sends nothing for a death that came before the request.
  if (::getppid() != parent) ::kill(::getpid(), SIGKILL);
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace podkeeper
