#include "base/host.h"

#include <pwd.h>
#include <sys/utsname.h>

#include <cstdlib>

#include "base/text.h"

namespace podkeeper {
namespace {

std::string kernel_random(const char* name) {
  return std::string{trim(read_file(Path{"/proc/sys/kernel/random"} / name).value_or(""))};
}

}  // namespace

std::string boot_id() { return kernel_random("boot_id"); }

std::string random_uuid() { return kernel_random("uuid"); }

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

std::string home_directory() {
  const passwd* user = ::getpwuid(::geteuid());
  return user != nullptr ? user->pw_dir : "/";
}

Path own_executable() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace podkeeper
