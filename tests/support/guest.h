#pragma once

#include <optional>

#include "tests/support/journal.h"
#include "tests/support/system.h"

namespace podkeeper::testing {

// Debian under QEMU, with a disk of its own and the package installed. Whatever fails throws.
class Guest {
 public:
  struct Options {
    std::string release = "debian12";  // With systemd 252; "debian13", with systemd 257; or "arm64".
    Argv machine{"-m", "512"};         // For QEMU.
    std::string nic = "none";          // Likewise.
    Argv programs;                     // To be put in /usr/local/bin, beside the puppet.
    Argv files;                        // Patterns of files to be put in /root, beside podkeeper.deb.
    std::string install = "dpkg -i /root/podkeeper.deb";
    Duration timeout = 5min;  // For a boot, or a script.
  };

  Guest() : Guest{Options{}} {}
  explicit Guest(Options options);

  // Runs a bash script as root, and returns its output.
  std::string sh(const std::string& script);
  void await(const std::string& condition, Duration timeout = 90s);
  void write(const std::string& path, const std::string& text);

  // Runs the script, waits for the machine to go down, and boots it again.
  void go_down_and_boot(const std::string& script);
  // Runs the script, and waits for the shell of the system that follows without a reset: after kexec or soft-reboot.
  void go_down_and_await_shell(const std::string& script);
  // Each waits for the machine to go down, and boots it again.
  void press_power_button_and_boot();
  void reset_and_boot();
  // Boots it if it has gone down by itself, and returns whether it had.
  bool boot_if_down();

  static Argv puppet(const std::string& name, Argv options = {});
  static PodBuilder pod(const std::string& name, Argv options = {}) { return {name, puppet(name, std::move(options))}; }
  // Returns once its puppet has started.
  void run(const PodBuilder& pod);
  Journal journal() { return Journal{sh("cat /var/journal")}; }
  json::value document(const std::string& command) { return must(parse_json(sh("podkeeper " + command + " -o json"))); }
  std::string console() const { return qemu_ ? qemu_->out() + qemu_->err() : ""; }

 private:
  void boot();
  void tell_qemu_and_boot(const std::string& command);
  void send(const std::string& script);
  std::string read_until(const std::string& marker);

  Options options_;
  TempDir folder_;
  std::optional<Process> qemu_;
  UniqueFd shell_;
  std::string received_;
};

}  // namespace podkeeper::testing
