#pragma once

#include <csignal>

#include <gmock/gmock.h>

#include "base/text.h"
#include "runtime/cgroup_root.h"
#include "tests/support/real_node.h"

namespace podkeeper::testing {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// A deadline is never early, and is late only by what a busy machine adds.
inline auto about(double seconds) { return AllOf(::testing::Ge(seconds - 0.25), ::testing::Lt(seconds + 1.5)); }

class NodeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto cgroup = runtime::own_cgroup();
    if (!cgroup || ::access(cgroup->c_str(), W_OK) != 0 || !enter_private_namespaces()) {
      GTEST_SKIP() << "needs root, namespaces and a writable cgroup v2";
    }
    node = std::make_unique<RealNode>();
  }

  void TearDown() override {
    if (node && HasFailure()) std::cerr << "The agent's log:\n" << node->agent_log();
  }

  static Argv sh(const std::string& script) { return {"sh", "-c", script}; }
  std::string puppet_line(const std::string& name, const Argv& options = {}) const {
    return join(node->puppet(name, options), " ");
  }
  static Instant await_death(int pid) {
    await("process " + std::to_string(pid) + " to die", [&] { return !is_running(pid); });
    return monotonic_now();
  }
  void await_nothing_left() const {
    await("no process or cgroup to be left", [&] { return node->leftovers().empty(); });
  }

  std::unique_ptr<RealNode> node;
};

}  // namespace podkeeper::testing
