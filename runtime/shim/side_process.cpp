#include "runtime/shim/side_process.h"

#include <sys/socket.h>

#include <array>
#include <climits>
#include <csignal>

#include "runtime/protocol/reaper_protocol.h"

namespace podkeeper::runtime {

constexpr std::size_t kOutputKept = 4096;

SideProcess::SideProcess(SpawnOptions options, const Redactor& redactor, Crun* crun) : redactor_{redactor} {
  const auto pid = start(std::move(options), crun);
  pid_ = pid.value_or(0);
  failed_to_start_ = !pid;
  if (!pid) status_ = {monotonic_now(), kStartErrorCode, redactor.clean(pid.error().message)};
}

Result<pid_t> SideProcess::start(SpawnOptions options, Crun* crun) {
  const auto sink = [this](std::string_view text) { redactor_.append(text_, text, kOutputKept); };
  const auto writer = options.descriptors.empty() ? output_.open(sink) : UniqueFd{};
  if (!writer) return writer.error();
  if (*writer) options.descriptors = {-1, writer->get(), writer->get()};
  if (crun == nullptr) {
    auto child = Spawning::begin(options);
    if (!child) return child.error();
    return child_.emplace(std::move(*child)).pid();
  }
  auto call = start_under_reaper(std::move(options), *crun);
  if (!call) return call.error();
  return call_.emplace(std::move(*call)).crun().pid();
}

Result<CrunCall> SideProcess::start_under_reaper(SpawnOptions options, Crun& crun) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return os_error("create", "a socket");
  UniqueFd ours{ends[0]};
  const UniqueFd theirs{ends[1]};
  if (!options.argv.empty()) program_ = options.argv.front();
  auto call = crun.exec(std::move(options), theirs.get());
  if (call) reaper_ = std::move(ours);
  return call;
}

void SideProcess::read_reaper() {
  int result = 0;
  ssize_t count = reaper_ ? ::recv(reaper_.get(), &result, sizeof result, 0) : 0;
  // If the reaper has exited with a resize unread, this error comes before its message.
  if (count < 0 && errno == ECONNRESET) count = ::recv(reaper_.get(), &result, sizeof result, 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count == sizeof result) reaper_result_ = result;
  reaper_.reset();
}

void SideProcess::advance() {
  output_.read();
  read_reaper();
  // crun would wait for the reaper, which stays for as long as anything that the command has left running.
  if (reaper_result_) kill();
}

void SideProcess::note_resize() const {
  if (reaper_) ::send(reaper_.get(), "", 1, MSG_NOSIGNAL);
}

void SideProcess::kill() const {
  if (!running()) return;
  // The reaper kills the command, and has to outlive it.
  if (reaper_) ::shutdown(reaper_.get(), SHUT_WR);
  // It may not have made its process group yet.
  for (const pid_t target : {pid_, -pid_}) ::kill(target, SIGKILL);
}

// The command's exit code, given that of our child; or why it was never started.
Result<int> SideProcess::outcome(int code) const {
  if (const auto executed = (call_ ? call_->crun() : child_.value()).outcome(); !executed) return executed.error();
  if (reaper_result_ == kReaperHasNoTerminal) return Error{"the container's /dev/ptmx gives no terminal"};
  if (reaper_result_ == -ENOENT) return Error{"executable file `" + program_ + "` not found"};
  if (reaper_result_ && *reaper_result_ < 0) return os_error("exec", program_, -std::max(*reaper_result_, -INT_MAX));
  if (reaper_result_) return *reaper_result_;
  if (call_ && code != 0 && code != 128 + SIGKILL && !call_->process()) return Error{call_->error_line()};
  return code;
}

void SideProcess::child_exited(pid_t pid, int wait_status, bool container_ending) {
  if (pid != pid_) return;
  pid_ = 0;
  read_reaper();
  const auto code = outcome(exit_code_of(wait_status));
  failed_to_start_ = !code;
  const bool cut_off = (code ? *code == 128 + SIGKILL : call_.has_value()) && container_ending;
  output_.drain();
  if (!code) text_ = code.error().message;
  child_.reset();
  call_.reset();
  reaper_.reset();
  status_ = {monotonic_now(), cut_off ? std::nullopt : std::optional{code.value_or(kStartErrorCode)},
             redactor_.clean(text_, kOutputKept)};
}

}  // namespace podkeeper::runtime
