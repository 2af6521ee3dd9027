#include "tests/guest/guest.h"

#include <sys/socket.h>

#include <array>

#include <openssl/evp.h>

#include "base/text.h"
#include "base/unix_socket.h"

namespace podkeeper::testing {
namespace {

constexpr Duration kPatience = 5min;

std::string base64(const std::string& text) {
  std::string encoded(text.size() * 2 + 8, '\0');
  encoded.resize(::EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size())));
  return encoded;
}

}  // namespace

Guest::Guest() : folder_{"/var/tmp"} {
  shell("cd " + folder_.path().native() + "; build=" + build_dir().native() +
        "; cp --sparse=always $build/guest/disk .; cp $build/podkeeper_*.deb podkeeper.deb; cp $build/bin/puppet .; "
        "tar -cf files puppet podkeeper.deb");
  boot();
  sh("tar -xf /dev/vdb -C /usr/local/bin; mv /usr/local/bin/podkeeper.deb /root; dpkg -i /root/podkeeper.deb");
}

void Guest::boot() {
  const Path image = build_dir() / "guest";
  const auto drive = [&](const char* name) {
    return "file=" + (folder_ / name).native() + ",format=raw,if=virtio,cache=unsafe";
  };
  qemu_.emplace(Argv{"qemu-system-x86_64",
                     "-accel",
                     "tcg",
                     "-m",
                     "512",
                     "-display",
                     "none",
                     "-nic",
                     "none",
                     "-no-reboot",
                     "-kernel",
                     image / "kernel",
                     "-initrd",
                     image / "initrd",
                     "-append",
                     "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off systemd.show_status=1",
                     "-drive",
                     drive("disk"),
                     "-drive",
                     drive("files"),
                     "-serial",
                     "stdio",
                     "-serial",
                     "unix:" + (folder_ / "shell").native() + ",server=on,wait=on"});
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
      kPatience);
  const auto end = received_.find(marker);
  return std::exchange(received_, received_.substr(end + marker.size())).substr(0, end);
}

void Guest::send(const std::string& script) {
  std::string line = base64(script) + "\n";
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

void Guest::await(const std::string& condition, Duration patience) {
  sh("set +o pipefail; until " + condition + "; do ((SECONDS < " + std::to_string(patience / 1s) +
     ")) || { journalctl -n 30 -u 'podkeeper*'; exit 1; }; sleep 0.5; done");
}

void Guest::write(const std::string& path, const std::string& text) {
  sh("base64 -d >" + path + " <<<" + base64(text));
}

void Guest::go_down_and_boot(const std::string& script) {
  send(script);
  qemu_->wait(kPatience);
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
