#include "runtime/shim/crun.h"

#include <fcntl.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "base/time.h"
#include "runtime/shim/bundle.h"
#include "runtime/shim/device_filter.h"
#include "runtime/tool.h"

namespace podkeeper::runtime {
namespace {

constexpr const char* kContainerId = "container";
constexpr const char* kLog = "crun.log";
constexpr const char* kPidFile = "pid";
// The shim does nothing else meanwhile, and a container can stop a process that is on its way in.
constexpr Duration kPatience = 20s;

std::string json_list(const std::vector<std::string>& texts) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::vector<std::string> items;
  for (const std::string& text : texts) {
    std::string& item = items.emplace_back("\"");
    for (const unsigned char letter : text) {
      if (letter < ' ' || letter == '"' || letter == '\\') {
        item.append("\\u00").append({kDigits[letter / 16], kDigits[letter % 16]});
      } else {
        item += static_cast<char>(letter);
      }
    }
    item += '"';
  }
  return "[" + join(items, ",") + "]";
}

// `object` has members, and `more` is to be among them.
std::string with_members(const std::string& object, const std::string& more) {
  return "{" + more + "," + object.substr(1);
}

bool is_text(const std::string& bytes) { return is_valid_utf8(bytes) && bytes.find('\0') == std::string::npos; }

}  // namespace

Result<std::string> Crun::process_json(const SpawnOptions& options) const {
  if (options.argv.empty() || options.argv.front().empty()) return Error{"exec: no command was given"};
  if (!std::ranges::all_of(options.argv, is_text) || !std::ranges::all_of(options.environment, is_text))
    return Error{"exec: the command or its environment contains a NUL character, or is not UTF-8"};
  return with_members(spec_.process, R"("args":)" + json_list(options.argv) + R"(,"env":)" +
                                         json_list(options.environment) + R"(,"terminal":)" +
                                         (options.terminal ? "true" : "false"));
}

Result<void> Crun::write(const char* name, const std::string& text) const {
  const Path path = bundle_ / name;
  const UniqueFd file{::openat(view_.root, path.relative_path().c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  return file ? write_all(file.get(), path, text) : os_error("create", path);
}

std::string Crun::take(const char* name) const {
  const Path path = (bundle_ / name).relative_path();
  const UniqueFd file{::openat(view_.root, path.c_str(), O_RDONLY | O_CLOEXEC)};
  ::unlinkat(view_.root, path.c_str(), 0);
  return read_all(file.get(), name).value_or("");
}

SpawnOptions Crun::command(const SpawnOptions& options, const std::vector<std::string>& words) const {
  SpawnOptions crun{.argv = {bundle_ / kBundleCrun, "--root", bundle_ / "state", "--cgroup-manager", "disabled"},
                    .environment = {std::string{"PATH="} + kSystemPath},
                    .working_dir = bundle_,
                    .descriptors = options.descriptors,
                    .cgroup = options.cgroup,
                    .contained = true,
                    .terminal = options.terminal,
                    .view = view_,
                    .privileges = {.oom_score_adj = options.privileges.oom_score_adj}};
  crun.argv.insert(crun.argv.end(), words.begin(), words.end());
  crun.argv.emplace_back(kContainerId);
  return crun;
}

Result<pid_t> Crun::detach(const SpawnOptions& options, std::vector<std::string> words) const {
  words.insert(words.begin(), {"--log", bundle_ / kLog});
  words.insert(words.end(), {"--detach", "--pid-file", bundle_ / kPidFile});
  const auto crun = spawn(command(options, words));
  if (!crun) return crun.error();
  const auto code = await_exit(*crun, [until = monotonic_now() + kPatience] {
    return monotonic_now() < until ? Result<void>{} : Error{"crun has not finished in " + format_duration(kPatience)};
  });
  const auto pid = parse_integer(trim(take(kPidFile)));
  const std::string log = take(kLog);
  if (!code) return code.error();
  if (*code == 0 && pid > 0) return static_cast<pid_t>(pid.value());
  // Each line begins with its time.
  const std::string_view line = split(trim(log), '\n').back();
  if (line.empty()) return Error{"crun failed with code " + std::to_string(*code)};
  return Error{std::string{line.substr(line.find(' ') + 1)}};
}

Result<pid_t> Crun::run(const SpawnOptions& options) {
  const auto process = process_json(options);
  if (!process) return process.error();
  Result<void> ready = write("config.json", with_members(std::exchange(spec_.config, {}), R"("process":)" + *process));
  if (ready && !spec_.has_all_devices) ready = restrict_devices(options.cgroup);
  if (!ready) return ready.error();
  auto pid = detach(options, {"run"});
  // crun has kept a copy.
  std::ignore = take("config.json");
  return pid;
}

Result<pid_t> Crun::exec(const SpawnOptions& options) const {
  const auto process = process_json(options);
  if (!process) return process.error();
  const auto file = memory_file(*process);
  if (!file) return file.error();
  SpawnOptions given = options;
  given.descriptors.push_back(file->get());
  const std::vector<std::string> words{"exec", "--process", "/proc/self/fd/3"};
  // With a terminal crun stays, to relay between that and one of the container's own.
  return options.terminal ? spawn(command(given, words)) : detach(given, words);
}

}  // namespace podkeeper::runtime
