#pragma once

#include <csignal>

#include <gmock/gmock.h>

#include "runtime/process/cgroup_root.h"
#include "tests/support/real_cluster.h"

namespace podkeeper::testing {

using namespace ::testing;

inline constexpr const char* kConfigMaps = "/api/v1/namespaces/default/configmaps";

// In the default namespace, and without the one that the coordinator makes.
inline std::vector<std::string> config_maps_on(const RealNode& machine) {
  std::vector<std::string> names;
  const json::value list = machine.document({"get", "configmaps"});
  for (const JsonView map : at_path(list, "items").items()) names.push_back(map["metadata"]["name"].string());
  std::erase(names, "kube-root-ca.crt");
  return names;
}

// A coordinator and its agents are yet to be started.
class MachineTest : public Test {
 protected:
  void SetUp() override {
    const auto cgroup = runtime::own_cgroup();
    if (!cgroup || ::access(cgroup->c_str(), W_OK) != 0 || !enter_private_namespaces())
      GTEST_SKIP() << "needs root, namespaces and a writable cgroup v2";
  }

  void TearDown() override {
    if (cluster && HasFailure()) std::cerr << cluster->logs();
  }

  void start(const std::string& nodes, const std::string& settings = "") {
    cluster.emplace(settings);
    cluster->start_coordinator();
    for (const std::string_view name : words(nodes)) cluster->start_node(std::string{name});
  }

  RealNode& node(const std::string& name = "a") { return (*cluster)[name]; }
  void await_starts(std::size_t count) {
    const auto is_start = [](const std::string& event) { return event.ends_with(" start"); };
    await(counted(count, "start"),
          [&] { return std::cmp_greater_equal(std::ranges::count_if(cluster->journal().events(), is_start), count); });
  }

  std::optional<RealCluster> cluster;
};

// Three nodes, driven by the real kubectl.
class KubectlTest : public MachineTest {
 protected:
  void SetUp() override {
    if (!path_exists(build_dir() / "kubectl")) GTEST_SKIP() << "needs kubectl 1.34; see ./dev test";
    MachineTest::SetUp();
    if (IsSkipped()) return;
    start_cluster();
    write_text(node().path("kubeconfig"), node().output({"kubeconfig"}));
  }

  virtual void start_cluster() { start("a b c"); }

  // `line` is for the shell.
  Argv command(const std::string& line) {
    return {"sh", "-c",
            "cd " + node().path("").native() + "; export HOME=$PWD KUBECONFIG=kubeconfig PATH=" + build_dir().native() +
                ":$PATH; " + line};
  }
  Finished attempt(const std::string& line) { return run(command("kubectl " + line)); }
  std::string kubectl(const std::string& line) {
    const Finished finished = attempt(line);
    if (finished.code != 0) throw std::runtime_error{"kubectl " + line + ": " + finished.err};
    return finished.out;
  }
  std::string apply(const std::string& yaml) {
    write_text(node().path("m.yaml"), yaml);
    return kubectl("apply -f m.yaml");
  }
  std::string field(const std::string& object, const std::string& path) {
    return kubectl("get " + object + " -o jsonpath='{" + path + "}'");
  }
  void await_field(const std::string& object, const std::string& path, const std::string& value) {
    await(path + " of " + object + " to be " + value,
          [&] { return attempt("get " + object + " -o jsonpath='{" + path + "}'").out == value; });
  }
};

}  // namespace podkeeper::testing
