#include "runtime/process/tool.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/text.h"
#include "runtime/process/spawn.h"

namespace podkeeper::runtime {

constexpr int kSupervisionMillis = 250;
constexpr std::size_t kLargestOutput = 64U << 20U;

Result<UniqueFd> memory_file(std::string_view content) {
  UniqueFd file{::memfd_create("stream", MFD_CLOEXEC)};
  if (!file) return os_error("create", "a file in memory");
  if (const auto written = write_all(file.get(), "a file in memory", content); !written) return written.error();
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

Result<std::string> read_from_start(const UniqueFd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), "a program's output", kLargestOutput);
}

Result<int> await_exit(pid_t child, const Supervisor& supervise) {
  const UniqueFd handle{supervise ? static_cast<int>(::syscall(SYS_pidfd_open, child, 0)) : -1};
  Result<void> may_continue;
  for (pollfd entry{handle.get(), POLLIN, 0}; handle && may_continue && ::poll(&entry, 1, kSupervisionMillis) <= 0;)
    may_continue = supervise();
  if (!may_continue) ::kill(-child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  if (!may_continue) return may_continue.error();
  return exit_code_of(status);
}

Result<std::string> run_tool(const Tool& tool) {
  const auto in = memory_file(tool.input);
  const auto out = in ? memory_file() : in.error();
  const auto err = out ? memory_file() : out.error();
  if (!err) return err.error();
  SpawnOptions options{
      .argv = tool.argv,
      .environment = tool.environment,
      .working_dir = tool.working_dir,
      .descriptors = {in->get(), tool.shows_output ? STDOUT_FILENO : out->get(), err->get(), tool.kept_open},
      .contained = !tool.outlives_us,
      .is_tool = true};
  options.environment.push_back(std::string{"PATH="} + kSystemPath);
  const auto pid = spawn(options);
  const auto code = pid ? await_exit(*pid, tool.supervise) : pid.error();
  if (!code) return code.error();

  const bool has_succeeded = *code == 0 || std::ranges::count(tool.tolerated_codes, *code) > 0;
  auto text = read_from_start(has_succeeded ? *out : *err);
  if (has_succeeded || !text) return text;
  if (tool.extract_error != nullptr && !trim(*text).empty()) return Error{tool.extract_error(*text)};
  const std::string_view error_line = split(trim(*text), '\n').front();
  return Error{tool.argv.front() + " failed with code " + std::to_string(*code) + ": " + std::string{error_line}};
}

Path find_tool(const std::string& name) {
  for (const std::string_view folder : split(kSystemPath, ':')) {
    if (Path path = Path{folder} / name; ::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

}  // namespace podkeeper::runtime
