#include "tests/bench/contenders.h"

#include <sys/wait.h>

#include <csignal>
#include <list>
#include <map>

#include <fmt/core.h>

#include "tests/bench/bench.h"

namespace podkeeper::testing {
namespace {

constexpr const char* kImage = "example.test/puppet:1";

void shell_slowly(const std::string& script) {
  Process process{{"bash", "-ec", "PATH=/usr/local/bin:$PATH; cd /usr/local/bin; " + script}};
  if (process.wait(10min) != 0) throw std::runtime_error{script + " failed: " + process.out() + process.err()};
}

// An agent or a kubelet, and the folder that it watches.
class Watcher : public Contender {
 public:
  Watcher(Path folder, bool uses_image) : folder_{std::move(folder)}, uses_image_{uses_image} {}

  Instant start(const std::vector<Job>& jobs) override {
    for (const Job& job : jobs) write_text(Path{"/etc"} / file_of(job), manifest(job));
    const Instant asked = monotonic_now();
    for (const Job& job : jobs) std::filesystem::rename(Path{"/etc"} / file_of(job), folder_ / file_of(job));
    return asked;
  }

  void stop(const Job& job, int /*pid*/) override { std::filesystem::remove(folder_ / file_of(job)); }

 private:
  static std::string file_of(const Job& job) { return job.name + ".yaml"; }

  std::string manifest(const Job& job) const {
    PodBuilder pod{job.name, uses_image_ ? job.command("/puppet") : job.command()};
    pod.priority(job.tier).grace(kContestGrace);
    if (!uses_image_) return pod.yaml();
    return pod.with("image", kImage)
        .with("imagePullPolicy", "Never")
        .with("volumeMounts", "[{name: srv, mountPath: /srv}]")
        .spec("volumes", "[{name: srv, hostPath: {path: /srv}}]")
        .spec("hostNetwork", "true")
        .yaml();
  }

  Path folder_;
  bool uses_image_;
};

std::unique_ptr<Contender> start_podkeeper(bool uses_image) {
  // The kubelet, too, stops a pod as soon as its file goes.
  write_text("/etc/podkeeper/config.yaml", "manifestRemovalDelay: 0s\n");
  shell_slowly("rm -rf /etc/podkeeper/manifests/* /var/lib/podkeeper/*; systemctl start podkeeper");
  if (uses_image) shell_slowly("podkeeper image import puppet.tar");
  return std::make_unique<Watcher>("/etc/podkeeper/manifests", uses_image);
}

// crun and cgroupfs are quicker than runc and systemd's cgroup driver, and pods on the host's network need no plug-in.
std::unique_ptr<Contender> start_kubelet() {
  write_text("/etc/containerd.toml", fmt::format(R"(version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{}"
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{BinaryName = "/usr/bin/crun"}}
)",
                                                 kImage));
  std::string settings = R"(apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/static-pods
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
enableServer: false
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
resolvConf: ""
shutdownGracePeriodByPodPriority:
)";
  for (int tier = 0; tier <= kContestTiers; ++tier)
    settings += fmt::format("- {{priority: {}, shutdownGracePeriodSeconds: 10}}\n", tier);
  write_text("/etc/kubelet.yaml", settings);
  shell_slowly(R"(mkdir /etc/static-pods; touch /etc/hosts /etc/resolv.conf; modprobe overlay
    systemd-run -u containerd -p Type=notify -p Delegate=yes -p KillMode=process containerd -c /etc/containerd.toml
    ctr -n k8s.io images import puppet.tar
    systemd-run -u kubelet -p After=containerd.service kubelet --config /etc/kubelet.yaml
    until systemd-inhibit --list | grep -q kubelet; do
      systemctl -q is-active kubelet || { journalctl -n 20 -u kubelet; exit 1; }
      sleep 2
    done)");
  return std::make_unique<Watcher>("/etc/static-pods", true);
}

class TransientServices : public Contender {
 public:
  Instant start(const std::vector<Job>& jobs) override {
    const Instant asked = monotonic_now();
    for (const Job& job : jobs) {
      Argv argv{"systemd-run",
                "--no-block",
                "--unit=" + job.name,
                "--property=Restart=always",
                "--property=RestartSec=0",
                fmt::format("--property=TimeoutStopSec={}", kContestGrace / 1s),
                fmt::format("--property=After={}.service", Job::of_tier(job.tier + 1).name)};
      std::ranges::move(job.command(), std::back_inserter(argv));
      clients_.emplace_back(argv);
    }
    return asked;
  }

  void stop(const Job& job, int /*pid*/) override { shell("systemctl stop --no-block " + job.name); }
  std::vector<int> residents() const override { return {1}; }

 private:
  std::list<Process> clients_;
};

// This process does it all, with the bare system calls.
class Floor : public Contender {
 public:
  Instant start(const std::vector<Job>& jobs) override {
    const Instant asked = monotonic_now();
    for (const Job& job : jobs) children_[{job.tier, job.name}] = spawn_bare(job.command());
    return asked;
  }

  void stop(const Job& job, int pid) override {
    ::kill(pid, SIGTERM);
    rest(kContestGrace);
    ::kill(pid, SIGKILL);
    children_.erase({job.tier, job.name});
  }

  void crash(const Job& job, int pid) override {
    end(pid, SIGKILL);
    start({job});
  }

  void leave() override {
    for (const auto& [place, pid] : children_) end(pid, place.first == 0 ? SIGKILL : SIGTERM);
  }

 private:
  static void end(int pid, int signal) {
    ::kill(pid, signal);
    ::waitpid(pid, nullptr, 0);
  }

  std::map<std::pair<int, std::string>, int> children_;  // By tier and name.
};

}  // namespace

void Contender::crash(const Job& /*job*/, int pid) { ::kill(pid, SIGKILL); }

std::unique_ptr<Contender> Contender::called(std::string_view name) {
  if (name.starts_with("podkeeper")) return start_podkeeper(name.ends_with("image"));
  if (name == "kubelet") return start_kubelet();
  if (name == "systemd") return std::make_unique<TransientServices>();
  return std::make_unique<Floor>();
}

}  // namespace podkeeper::testing
