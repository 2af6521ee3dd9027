#include "agent/runners/programs.h"

#include "base/os/host.h"

namespace podkeeper::agent {

Result<Path> find_program(const std::string& name) {
  const Path beside = own_executable().parent_path();
  const Path installed = beside.parent_path() / "libexec/podkeeper" / name;
  for (const Path& candidate : {beside / name, installed}) {
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return Error{installed.native() + " is missing; install podkeeper again"};
}

}  // namespace podkeeper::agent
