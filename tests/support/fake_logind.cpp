// fake_logind JOURNAL RELOAD_MS: a logind, and the one method of systemd's that reloads it, for injecting faults.
// It records "logind lock", "logind unlock" and "logind reload" as a puppet would. SIGUSR1 announces a shutdown and
// SIGUSR2 calls it off.
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>

#include <csignal>
#include <fstream>
#include <list>

#include <systemd/sd-bus.h>

#include "base/text.h"
#include "systemd/logind_config.h"

namespace podkeeper::testing {
namespace {

constexpr const char* kPath = "/org/freedesktop/login1";
constexpr const char* kInterface = "org.freedesktop.login1.Manager";

class FakeLogind {
 public:
  FakeLogind(const char* journal, Duration reload_takes)
      : journal_{journal, std::ios::app}, reload_takes_{reload_takes} {}

  int run() {
    sigset_t signals{};
    ::sigemptyset(&signals);
    ::sigaddset(&signals, SIGUSR1);
    ::sigaddset(&signals, SIGUSR2);
    ::sigprocmask(SIG_BLOCK, &signals, nullptr);
    const UniqueFd signal_fd{::signalfd(-1, &signals, SFD_NONBLOCK)};
    const auto serve = [](sd_bus_message* call, void* self, sd_bus_error*) {
      return static_cast<FakeLogind*>(self)->answer(call);
    };
    if (::sd_bus_open_system(&bus_) < 0 || ::sd_bus_add_fallback(bus_, nullptr, "/org", serve, this) < 0) return 1;
    ::sd_bus_request_name(bus_, "org.freedesktop.systemd1", 0);
    ::sd_bus_request_name(bus_, "org.freedesktop.login1", 0);
    record("start");

    for (int result = 0; (result = ::sd_bus_process(bus_, nullptr)) >= 0;) {
      if (result > 0) continue;
      pollfd entry{::sd_bus_get_fd(bus_), POLLIN, 0};
      ::poll(&entry, 1, 10);
      if (signalfd_siginfo signal{}; ::read(signal_fd.get(), &signal, sizeof signal) > 0) {
        preparing_ = signal.ssi_signo == SIGUSR1;
        ::sd_bus_emit_signal(bus_, kPath, kInterface, "PrepareForShutdown", "b", preparing_ ? 1 : 0);
      }
      catch_up();
    }
    return 0;
  }

 private:
  void record(const char* event) {
    journal_ << monotonic_now().time_since_epoch().count() << " logind " << event << " " << ::getpid() << '\n'
             << std::flush;
  }

  void catch_up() {
    const auto released = locks_.remove_if([](const UniqueFd& lock) {
      pollfd entry{lock.get(), POLLIN, 0};
      return ::poll(&entry, 1, 0) > 0;
    });
    if (released > 0 && locks_.empty()) record("unlock");
    if (reload_at_ && *reload_at_ <= monotonic_now()) {
      reload_at_.reset();
      limit_ = systemd::delay_settings().back().limit;
      record("reload");
    }
  }

  int answer(sd_bus_message* call) {
    const std::string_view method = ::sd_bus_message_get_member(call);
    if (method == "KillUnit") {
      reload_at_ = monotonic_now() + reload_takes_;
      return ::sd_bus_reply_method_return(call, "");
    }
    if (method == "Inhibit") {
      if (preparing_)
        return ::sd_bus_reply_method_errorf(call, "org.freedesktop.login1.OperationInProgress", "in progress");
      auto pipe = make_pipe();
      locks_.push_back(std::move(pipe->reader));
      record("lock");
      return ::sd_bus_reply_method_return(call, "h", pipe->writer.get());
    }
    const char* property = "";
    ::sd_bus_message_read(call, "ss", nullptr, &property);
    if (std::string_view{property} == "PreparingForShutdown")
      return ::sd_bus_reply_method_return(call, "v", "b", preparing_ ? 1 : 0);
    return ::sd_bus_reply_method_return(call, "v", "t", static_cast<std::uint64_t>(limit_ / 1us));
  }

  std::ofstream journal_;
  Duration reload_takes_;
  sd_bus* bus_ = nullptr;
  std::list<UniqueFd> locks_;
  Duration limit_ = 5s;
  std::optional<Instant> reload_at_;
  bool preparing_ = false;
};

}  // namespace
}  // namespace podkeeper::testing

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  return podkeeper::testing::FakeLogind{argv[1],
                                        std::chrono::milliseconds{podkeeper::parse_integer(argv[2]).value_or(0)}}
      .run();
}
