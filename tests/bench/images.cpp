#include <fcntl.h>
#include <sched.h>

#include <future>

#include <fmt/format.h>

#include "base/text.h"
#include "tests/bench/bench.h"
#include "tests/support/registry.h"

namespace podkeeper::testing {
namespace {

constexpr int kSamples = 40;

PodBuilder image_pod(const RealNode& node, const std::string& name) {
  return PodBuilder{name, {"puppet", "/out/journal", name}}
      .with("image", "app:1")
      .with("volumeMounts", "[{name: out, mountPath: /out}]")
      .spec("volumes", fmt::format("[{{name: out, hostPath: {{path: {}}}}}]", node.path("").native()));
}

// Runs crun itself on the bundle of a running pod, in the mount namespace that holds that.
class BareCrun {
 public:
  explicit BareCrun(const RealNode& node, const std::string& pod)
      : node_{node}, bundle_{node.state() / "pods" / node.field(pod, "metadata.uid") / "volumes.d/overlay.d"} {
    // It is one of those that its shim has open.
    const std::string config = bundle_ / "state/container/config.json";
    const std::string held =
        shell(fmt::format("for pid in {}; do for fd in /proc/$pid/fd/*; do if [[ $(readlink $fd) == mnt:* ]] && "
                          "nsenter --mount=$fd test -e {}; then echo $fd; fi; done; done",
                          fmt::join(node.shim_pids(), " "), config));
    mounts_ = must(open_file(trim(held), O_RDONLY));
    const std::string enter = fmt::format("nsenter --mount={} ", trim(held));
    config_ = must(parse_json(shell(enter + "cat " + config)));
  }

  double time_start(const std::string& name) {
    object_at(config_, "process")["args"] = {"puppet", "/out/journal", name, "quit=0"};
    write_text(node_.path("config.json"), to_text(config_));
    rest(60ms);
    Instant began;
    std::async(std::launch::async, [&] {
      if (::unshare(CLONE_FS) != 0 || ::setns(mounts_.get(), CLONE_NEWNS) != 0)
        must(Result<void>{os_error("enter", "the bundle's namespace")});
      began = monotonic_now();
      Process crun{{"crun", "--root", bundle_ / "state", "--cgroup-manager", "disabled", "run", "--bundle", bundle_,
                    "--config", node_.path("config.json"), name}};
      rest(60ms);
      if (crun.wait() != 0) throw std::runtime_error{crun.err()};
    }).get();
    return in_millis(node_.await_event(name + " start").time - began);
  }

 private:
  const RealNode& node_;
  Path bundle_;
  UniqueFd mounts_;
  json::value config_;
};

}  // namespace

Figures measure_images() {
  RealNode node{kOnDisk};
  const ImageLayout layout;
  layout.build("1");
  shell(fmt::format("skopeo copy -q {} docker-archive:{}:app:1", layout.source("1"), node.path("app.tar").native()));
  node.output({"image", "import", node.path("app.tar")});
  node.start_agent();
  node.write(image_pod(node, "first"));
  node.await_event("first start");
  BareCrun crun{node, "first"};
  const auto our_pss = [&] {
    rest(2s);
    std::vector<int> ours = node.shim_pids();
    ours.push_back(node.agent().pid());
    return kibibytes(ours, "Pss");
  };

  const double pss_before = our_pss();
  std::vector<double> bare;
  std::vector<double> on_host;
  std::vector<double> with_address;
  for (int sample = 0; sample < kSamples; ++sample) {
    bare.push_back(crun.time_start(fmt::format("bare{}", sample)));
    on_host.push_back(time_drop(node, image_pod(node, fmt::format("host{}", sample)).spec("hostNetwork", "true")));
    with_address.push_back(time_drop(node, image_pod(node, fmt::format("own{}", sample))));
  }
  const double pss = (our_pss() - pss_before) / (2 * kSamples);
  const std::string puppets = shell("cat " + node.cgroup().path().native() + "/*.main/cgroup.procs");
  std::vector<int> pids;
  for (const std::string_view pid : words(puppets)) pids.push_back(static_cast<int>(parse_integer(pid).value()));
  const double floor_pss = kibibytes(pids, "Pss") / static_cast<double>(pids.size());
  node.output({"shutdown", "start"});
  const double floor = median(bare);
  return {{"start on a cached image, host's network", median(on_host), "ms", floor, "crun run", 2 * floor},
          {"start on a cached image, own address", median(with_address), "ms", floor, "crun run", 2 * floor},
          {"PSS a pod with an image", pss, "KiB", floor_pss, "a static C program", 300}};
}

}  // namespace podkeeper::testing
