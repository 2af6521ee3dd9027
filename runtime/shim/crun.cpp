#include "runtime/shim/crun.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include <algorithm>

#include "base/os/message_socket.h"
#include "base/os/unix_socket.h"
#include "base/text.h"
#include "runtime/process/tool.h"
#include "runtime/protocol/reaper_protocol.h"
#include "runtime/sandbox/bundle.h"
#include "runtime/shim/device_filter.h"

namespace podkeeper::runtime {
namespace {

constexpr const char* kContainerId = "container";
constexpr const char* kLog = ".log";
constexpr const char* kPid = ".pid";
constexpr const char* kTerminalSocket = "terminal.sock";
constexpr const char* kDocument = "/proc/self/fd/3";

std::string json_text(const std::string& text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string quoted = "\"";
  for (const unsigned char letter : text) {
    if (letter < ' ' || letter == '"' || letter == '\\') {
      quoted.append("\\u00").append({kDigits[letter / 16], kDigits[letter % 16]});
    } else {
      quoted += static_cast<char>(letter);
    }
  }
  return quoted + '"';
}

std::string json_list(std::vector<std::string> texts) {
  std::ranges::transform(texts, texts.begin(), json_text);
  return "[" + join(texts, ",") + "]";
}

// crun lifts each restriction of the source's mount that it is not told of.
std::string bind_json(const Mount& bind, int root) {
  struct statvfs info{};
  // A missing source is left for crun to report.
  ::fstatvfs(open_resolved(root, bind.source, O_PATH, RESOLVE_IN_ROOT).get(), &info);
  if (bind.read_only) info.f_flag |= ST_RDONLY;
  std::vector<std::string> options{"rbind"};
  for (const auto& [flag, option] : {std::pair{ST_RDONLY, "ro"}, std::pair{ST_NOSUID, "nosuid"},
                                     std::pair{ST_NODEV, "nodev"}, std::pair{ST_NOEXEC, "noexec"}}) {
    if ((info.f_flag & flag) != 0) options.emplace_back(option);
  }
  return R"({"type":"bind","source":)" + json_text(bind.source) + R"(,"destination":)" + json_text(bind.target) +
         R"(,"options":)" + json_list(options) + "}";
}

// `object` has members, and `more` is to be among them.
std::string with_members(const std::string& object, const std::string& more) {
  return "{" + more + "," + object.substr(1);
}

// Every device file of the host, as OCI lists them. crun makes the terminals itself, and a volume stays as it is.
std::string host_devices_json(const std::vector<Mount>& binds) {
  std::vector<std::string> devices;
  std::error_code failed;
  for (std::filesystem::recursive_directory_iterator entry{"/dev", failed}; entry != end(entry);
       entry.increment(failed)) {
    const std::string path = entry->path();
    if (has_word("/dev/pts /dev/shm /dev/mqueue /dev/hugepages", path)) entry.disable_recursion_pending();
    struct stat info{};
    if (has_word("/dev/console /dev/ptmx", path) || ::lstat(path.c_str(), &info) != 0) continue;
    if (!S_ISCHR(info.st_mode) && !S_ISBLK(info.st_mode)) continue;
    if (std::ranges::any_of(binds, [&](const Mount& bind) { return bind.holds(path); })) continue;
    std::string device =
        R"({"path":)" + json_text(path) + (S_ISCHR(info.st_mode) ? R"(,"type":"c")" : R"(,"type":"b")");
    for (const auto& [name, number] :
         {std::pair{"major", major(info.st_rdev)}, std::pair{"minor", minor(info.st_rdev)},
          std::pair{"fileMode", info.st_mode & 0777U}, std::pair{"uid", info.st_uid}, std::pair{"gid", info.st_gid}})
      device.append(",").append(json_text(name)).append(":").append(std::to_string(number));
    devices.push_back(device + "}");
  }
  return "[" + join(devices, ",") + "]";
}

bool is_text(const std::string& bytes) { return is_valid_utf8(bytes) && bytes.find('\0') == std::string::npos; }

}  // namespace

CrunCall::~CrunCall() {
  for (const char* extension : {kLog, kPid}) ::unlinkat(root_.get(), (files_.native() + extension).c_str(), 0);
}

std::string CrunCall::read(const char* extension) const {
  const UniqueFd file{::openat(root_.get(), (files_.native() + extension).c_str(), O_RDONLY | O_CLOEXEC)};
  return read_all(file.get(), files_).value_or("");
}

std::optional<pid_t> CrunCall::process() const {
  const std::int64_t pid = parse_integer(trim(read(kPid))).value_or(0);
  return pid > 1 ? std::optional{static_cast<pid_t>(pid)} : std::nullopt;
}

std::string CrunCall::error_line() const {
  const std::string log = read(kLog);
  std::string line{split(trim(log), '\n').back()};
  if (line.empty()) return "crun has failed, and not said why";
  // It may begin with its time.
  if (std::isdigit(static_cast<unsigned char>(line.front())) != 0) line.erase(0, line.find(' ') + 1);
  const std::string volumes = "/" / files_.parent_path() / kBundleVolumes;
  const auto start = line.find(volumes);
  if (start == std::string::npos || !line.ends_with("Not a directory")) return line;
  const std::string target = line.substr(start + volumes.size());
  return "mount on " + target.substr(0, target.find('`')) +
         ": of the volume and what the image has there, one is a file and the other a directory; subPath can name one "
         "file of a volume";
}

Result<std::string> Crun::process_json(const SpawnOptions& options) const {
  if (options.argv.empty() || options.argv.front().empty()) return Error{"exec: no command was given"};
  if (!std::ranges::all_of(options.argv, is_text) || !std::ranges::all_of(options.environment, is_text))
    return Error{"exec: the command or its environment contains a NUL character, or is not UTF-8"};
  return with_members(spec_.process,
                      R"("args":)" + json_list(options.argv) + R"(,"env":)" + json_list(options.environment));
}

Result<CrunCall> Crun::call(const SpawnOptions& options, const std::vector<std::string>& words,
                            const std::string& document, const std::vector<int>& more) {
  const auto file = memory_file(document);
  auto no_input = file ? make_pipe() : file.error();
  if (!no_input) return no_input.error();
  UniqueFd root{::fcntl(view_.root, F_DUPFD_CLOEXEC, 0)};
  const Path files = bundle_ / std::to_string(++calls_);
  SpawnOptions crun{.argv = {bundle_ / kBundleCrun, "--root", bundle_ / "state", "--cgroup-manager", "disabled",
                             "--log", "file:" + files.native() + kLog},
                    .environment = {std::string{"PATH="} + kSystemPath},
                    .working_dir = bundle_,
                    .descriptors = options.descriptors,
                    .cgroup = options.cgroup,
                    .contained = true,
                    .view = view_,
                    .privileges = {.oom_score_adj = options.privileges.oom_score_adj}};
  crun.argv.insert(crun.argv.end(), words.begin(), words.end());
  crun.argv.insert(crun.argv.end(), {"--pid-file", files.native() + kPid, kContainerId});
  // crun gives the standard streams to the container's user, so none may be the host's /dev/null.
  crun.descriptors.resize(3, -1);
  std::ranges::replace(crun.descriptors, -1, no_input->reader.get());
  crun.descriptors.push_back(file->get());
  crun.descriptors.insert(crun.descriptors.end(), more.begin(), more.end());
  auto child = Spawning::begin(crun);
  if (!child) return child.error();
  return CrunCall{std::move(*child), std::move(root), files.relative_path()};
}

Result<CrunCall> Crun::run(const SpawnOptions& options) {
  auto process = process_json(options);
  if (!process) return process.error();
  std::vector<std::string> words{"run", "--detach", "--config", kDocument};
  if (options.terminal) {
    const UniqueFd bundle = open_resolved(view_.root, bundle_, O_PATH | O_DIRECTORY, RESOLVE_IN_ROOT);
    auto listener = bundle ? listen_unix(Path{path_through(bundle)} / kTerminalSocket) : os_error("open", bundle_);
    if (!listener) return listener.error();
    terminal_listener_ = std::move(*listener);
    // crun runs in the bundle, whose whole path may be too long for a socket's address.
    words.insert(words.end(), {"--console-socket", kTerminalSocket});
    *process = with_members(*process, R"("terminal":true)");
  }
  if (const auto kept = spec_.has_all_devices ? Result<void>{} : restrict_devices(options.cgroup); !kept)
    return kept.error();
  if (spec_.has_all_devices) {
    constexpr std::string_view kSystem = R"("linux":{)";
    spec_.config.insert(spec_.config.find(kSystem) + kSystem.size(),
                        R"("devices":)" + host_devices_json(spec_.binds) + ",");
  }
  std::vector<std::string> mounts = std::exchange(spec_.file_systems, {});
  for (const Mount& bind : std::exchange(spec_.binds, {})) mounts.push_back(bind_json(bind, view_.root));
  return call(options, words,
              with_members(std::exchange(spec_.config, {}),
                           R"("process":)" + *process + R"(,"mounts":[)" + join(mounts, ",") + "]"));
}

Result<UniqueFd> Crun::take_terminal() {
  const UniqueFd listener = std::move(terminal_listener_);
  MessageSocket from_crun{accept_connection(listener.get())};
  // Its bytes are no message of ours, and only the descriptor that comes with them counts.
  from_crun.receive();
  auto received = from_crun.take_descriptors();
  if (received.size() != 1) return Error{"crun has not handed the container's terminal over"};
  return std::move(received.front());
}

Result<CrunCall> Crun::exec(SpawnOptions options, int link) {
  if (const auto valid = process_json(options); !valid) return valid.error();
  const auto command = memory_file(join(options.argv, std::string_view{"\0", 1}) + '\0');
  if (!command) return command.error();
  const UniqueFd program = open_resolved(view_.root, bundle_ / kBundleReaper, O_PATH, RESOLVE_IN_ROOT);
  if (!program) return os_error("open", "podkeeper-reaper");
  // The reaper's terminal echoes and makes signals. This one must keep every key for it, even a Ctrl-C that comes
  // early.
  if (termios raw{};
      options.terminal && !options.descriptors.empty() && ::tcgetattr(options.descriptors[0], &raw) == 0) {
    ::cfmakeraw(&raw);
    ::tcsetattr(options.descriptors[0], TCSANOW, &raw);
  }
  options.argv = {"/proc/self/fd/" + std::to_string(kReaperProgramFd)};
  const std::string kept = std::to_string(kReaperLinkFd - STDERR_FILENO);
  return call(options, {"exec", "--process", kDocument, "--preserve-fds", kept}, *process_json(options),
              {program.get(), command->get(), link});
}

}  // namespace podkeeper::runtime
