#include "runtime/shim/side_process.h"

#include <csignal>

namespace podkeeper::runtime {
namespace {

constexpr std::size_t kOutputKept = 4096;

}  // namespace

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
  if (crun == nullptr) return spawn(options);
  auto call = crun->exec(options);
  if (!call) return call.error();
  return call_.emplace(std::move(*call)).crun();
}

bool SideProcess::pass_size_on() {
  is_resized_ = is_resized_ && call_ && !call_->copy_window_size();
  return !is_resized_;
}

void SideProcess::kill() const {
  if (!running()) return;
  // It is in a session of its own, and its pid is nobody else's for as long as crun waits for it.
  if (const auto inner = call_ ? call_->process() : std::nullopt) {
    if (const pid_t group = ::getpgid(*inner); group > 1) ::kill(-group, SIGKILL);
  }
  ::kill(-pid_, SIGKILL);
}

void SideProcess::child_exited(pid_t pid, int wait_status, bool container_ending) {
  if (pid != pid_) return;
  pid_ = 0;
  const int code = exit_code_of(wait_status);
  failed_to_start_ = call_ && code != 0 && code != 128 + SIGKILL && !call_->process();
  const bool cut_off = (code == 128 + SIGKILL || failed_to_start_) && container_ending;
  output_.drain();
  if (failed_to_start_) text_ = call_->complaint();
  call_.reset();
  status_ = {monotonic_now(), cut_off ? std::nullopt : std::optional{failed_to_start_ ? kStartErrorCode : code},
             redactor_.clean(text_, kOutputKept)};
}

}  // namespace podkeeper::runtime
