#include "systemd/notify.h"

#include <sys/stat.h>

#include <systemd/sd-daemon.h>

#include "base/os/host.h"
#include "base/text.h"

namespace podkeeper::systemd {
namespace {

void notify(const std::string& message) { ::sd_notify(0, message.c_str()); }

}  // namespace

void notify_ready() { notify("READY=1"); }

void notify_status(const std::string& status) { notify("STATUS=" + printable(status)); }

void notify_alive() { notify("WATCHDOG=1"); }

void extend_stop_timeout(Duration from_now) { notify("EXTEND_TIMEOUT_USEC=" + std::to_string(from_now / 1us)); }

void store_descriptor(const std::string& name, int fd) {
  drop_stored_descriptor(name);
  // Without FDPOLL=0, systemd would drop an inhibitor lock when logind restarts and its pipe hangs up.
  ::sd_pid_notify_with_fds(0, 0, ("FDSTORE=1\nFDPOLL=0\nFDNAME=" + name).c_str(), &fd, 1);
}

void drop_stored_descriptor(const std::string& name) { notify("FDSTOREREMOVE=1\nFDNAME=" + name); }

UniqueFd take_stored_descriptor(const std::string& name) {
  const std::string list = environment_variable("LISTEN_FDNAMES");
  const auto names = split(list, ':');
  const int count = ::sd_listen_fds(0);
  for (int index = 0; index < count && index < std::ssize(names); ++index) {
    if (names[index] == name) return UniqueFd{SD_LISTEN_FDS_START + index};
  }
  return {};
}

bool stderr_is_journal() {
  struct stat info{};
  return ::fstat(STDERR_FILENO, &info) == 0 &&
         environment_variable("JOURNAL_STREAM") == std::to_string(info.st_dev) + ":" + std::to_string(info.st_ino);
}

}  // namespace podkeeper::systemd
