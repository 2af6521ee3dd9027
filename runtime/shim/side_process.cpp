#include "runtime/shim/side_process.h"

#include <csignal>

namespace podkeeper::runtime {
namespace {

constexpr std::size_t kOutputKept = 4096;

}  // namespace

SideProcess::SideProcess(SpawnOptions options, const Redactor& redactor, const Crun* crun) : redactor_{redactor} {
  const auto pid = start(std::move(options), crun);
  pid_ = pid.value_or(0);
  group_ = pid ? ::getpgid(*pid) : 0;
  failed_to_start_ = !pid;
  if (!pid) status_ = {monotonic_now(), kStartErrorCode, redactor.clean(pid.error().message)};
}

Result<pid_t> SideProcess::start(SpawnOptions options, const Crun* crun) {
  const auto launch = [&] { return crun != nullptr ? crun->exec(options) : spawn(options); };
  if (!options.descriptors.empty()) return launch();
  const auto writer = output_.open([this](std::string_view text) { redactor_.append(text_, text, kOutputKept); });
  if (!writer) return writer.error();
  options.descriptors = {-1, writer->get(), writer->get()};
  return launch();
}

void SideProcess::kill() const {
  if (!running()) return;
  // One that crun has started leads no group, and may have left the one that it began in.
  if (::getpgid(pid_) == group_) ::kill(-group_, SIGKILL);
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
}

void SideProcess::child_exited(pid_t pid, int wait_status, bool container_ending) {
  if (pid != pid_) return;
  pid_ = 0;
  const int code = exit_code_of(wait_status);
  const bool cut_off = code == 128 + SIGKILL && container_ending;
  output_.drain();
  status_ = {monotonic_now(), cut_off ? std::nullopt : std::optional{code}, redactor_.clean(text_, kOutputKept)};
}

}  // namespace podkeeper::runtime
