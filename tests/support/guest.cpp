#include "tests/support/guest.h"

#include <sys/socket.h>

#include <array>

#include <fmt/core.h>

#include "base/base64.h"
#include "base/os/unix_socket.h"
#include "base/text.h"

namespace podkeeper::testing {

Guest::Guest(Options options) : options_{std::move(options)}, folder_{"/var/tmp"} {
  const Path build = options_.release == "arm64" ? build_dir() / "arm64" : build_dir();
  shell(fmt::format(R"(cd {0}; cp --sparse=always {1}/guests/{2}/disk .; mkdir -p root usr/local/bin
    cp {3}/podkeeper_*.deb {4} root; mv root/$(basename {3}/podkeeper_*.deb) root/podkeeper.deb
    cp {3}/bin/puppet {5} usr/local/bin; tar -cf files root/* usr/local/bin/*)",
                    folder_.path().native(), build_dir().native(), options_.release, build.native(),
                    join(options_.files, " "), join(options_.programs, " ")));
  boot();
  sh("tar -xf /dev/vdb -C /; " + options_.install);
}

void Guest::boot() {
  const Path image = build_dir() / "guests" / options_.release;
  const auto drive = [&](const char* name) {
    return "file=" + (folder_ / name).native() + ",format=raw,if=virtio,cache=unsafe";
  };
  const bool is_arm = options_.release == "arm64";
  Argv argv{is_arm ? "qemu-system-aarch64" : "qemu-system-x86_64", "-no-reboot"};
  const auto add = [&](const Argv& flags) { argv.insert(argv.end(), flags.begin(), flags.end()); };
  add(options_.machine);
  add({"-accel", "tcg", "-display", "none", "-nic", options_.nic});
  add({"-kernel", image / "kernel", "-initrd", image / "initrd"});
  add({"-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off systemd.show_status=1"});
  add({"-drive", drive("disk"), "-drive", drive("files")});
  add({"-chardev", "stdio,id=console", "-chardev",
       "socket,id=shell,server=on,wait=on,path=" + (folder_ / "shell").native()});
  // QEMU's Arm machine has only one serial port of its own.
  if (is_arm)
    add({"-machine", "virt", "-cpu", "neoverse-n1", "-device", "pci-serial-2x,chardev1=console,chardev2=shell"});
  else
    add({"-serial", "chardev:console", "-serial", "chardev:shell"});
  add({"-qmp", "unix:" + (folder_ / "qmp").native() + ",server=on,wait=off"});
  qemu_.emplace(argv);
  testing::await("QEMU", [this] {
    auto socket = connect_unix(folder_ / "shell");
    if (socket) shell_ = std::move(*socket);
    return socket || qemu_->has_exited();
  });
  received_.clear();
  read_until("@@ready\n");
}

std::string Guest::read_until(const std::string& marker) {
  testing::await(
      quote(marker) + " from the guest",
      [&] {
        const bool exited = qemu_->has_exited();
        std::array<char, 4096> buffer{};
        for (ssize_t count = 0; (count = ::read(shell_.get(), buffer.data(), buffer.size())) > 0;)
          received_.append(buffer.data(), count);
        if (received_.find(marker) != std::string::npos) return true;
        if (exited) throw std::runtime_error{"the guest went down"};
        return false;
      },
      options_.timeout);
  const auto end = received_.find(marker);
  return std::exchange(received_, received_.substr(end + marker.size())).substr(0, end);
}

void Guest::send(const std::string& script) {
  std::string line = encode_base64(script) + "\n";
  testing::await("the guest to read", [&] {
    line.erase(0, std::max<ssize_t>(::send(shell_.get(), line.data(), line.size(), MSG_NOSIGNAL), 0));
    return line.empty();
  });
}

std::string Guest::sh(const std::string& script) {
  send(script);
  std::string output = read_until("@@exit ");
  if (read_until("\n") != "0") throw std::runtime_error{script + "\nfailed in the guest:\n" + output};
  return output;
}

void Guest::await(const std::string& condition, Duration timeout) {
  sh("set +o pipefail; until " + condition + "; do ((SECONDS < " + std::to_string(timeout / 1s) +
     ")) || { journalctl -n 30 -u 'podkeeper*'; exit 1; }; sleep 0.5; done");
}

void Guest::write(const std::string& path, const std::string& text) {
  sh("base64 -d >" + path + " <<<" + encode_base64(text));
}

void Guest::go_down_and_boot(const std::string& script) {
  send(script);
  qemu_->wait(options_.timeout);
  boot();
}

void Guest::go_down_and_await_shell(const std::string& script) {
  send(script);
  read_until("@@ready\n");
}

void Guest::press_power_button_and_boot() {
  await("journalctl -b -u systemd-logind | grep -q 'Watching system buttons'");
  tell_qemu_and_boot("system_powerdown");
}

// With -no-reboot, QEMU exits at a reset.
void Guest::reset_and_boot() { tell_qemu_and_boot("system_reset"); }

bool Guest::boot_if_down() {
  if (!qemu_->has_exited()) return false;
  boot();
  return true;
}

void Guest::tell_qemu_and_boot(const std::string& command) {
  const UniqueFd qmp = must(connect_unix(folder_ / "qmp"));
  const std::string text = R"({"execute": "qmp_capabilities"} {"execute": ")" + command + "\"}\n";
  if (::send(qmp.get(), text.data(), text.size(), MSG_NOSIGNAL) != std::ssize(text))
    throw std::runtime_error{"QEMU did not take " + command};
  qemu_->wait(options_.timeout);
  boot();
}

Argv Guest::puppet(const std::string& name, Argv options) {
  options.insert(options.begin(), {"puppet", "/var/journal", name});
  return options;
}

void Guest::run(const PodBuilder& pod) {
  write("/etc/podkeeper/manifests/" + pod.name() + ".yaml", pod.yaml());
  await("grep -qs ' " + pod.name() + " start ' /var/journal");
}

}  // namespace podkeeper::testing
