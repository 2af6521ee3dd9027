#include "runtime/tool.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/text.h"
#include "runtime/spawn.h"

namespace podkeeper::runtime {

Result<std::string> run_tool(const std::vector<std::string>& argv, std::string_view input) {
  const std::string& name = argv.front();
  // Files rather than pipes, so that neither side ever waits for the other.
  const UniqueFd in{::memfd_create("input", MFD_CLOEXEC)};
  const UniqueFd out{::memfd_create("output", MFD_CLOEXEC)};
  const UniqueFd err{::memfd_create("errors", MFD_CLOEXEC)};
  if (!in || !out || !err) return os_error("run", name);
  if (const auto written = write_all(in.get(), "the input of " + name, input); !written) return written.error();
  ::lseek(in.get(), 0, SEEK_SET);
  const auto pid = spawn({.argv = argv,
                          .environment = {"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                          .descriptors = {in.get(), out.get(), err.get()}});
  if (!pid) return pid.error();
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(*pid, &status, 0));

  const int result = (status == 0 ? out : err).get();
  ::lseek(result, 0, SEEK_SET);
  auto text = read_all(result, "the output of " + name);
  if (status == 0 || !text) return text;
  const std::string_view complaint = split(trim(*text), '\n').front();
  return Error{name + " failed with code " + std::to_string(exit_code_of(status)) + ": " + std::string{complaint}};
}

}  // namespace podkeeper::runtime
