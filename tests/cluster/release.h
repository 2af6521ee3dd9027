// The programs of release 0.1, for tests of an upgrade.
#pragma once

#include "tests/cluster/fixture.h"

namespace podkeeper::testing {

inline Path release01_program() { return build_dir() / "releases/0.1/build/bin/podkeeper"; }

// `Base` is a KubectlTest. Its tests are skipped where that release could not be built.
template <class Base>
class WithRelease01 : public Base {
 protected:
  void SetUp() override {
    if (!path_exists(release01_program())) GTEST_SKIP() << "needs the commit of release 0.1 in this clone's history";
    Base::SetUp();
  }
};

// The coordinator and its one node begin on that release.
template <class Base>
class OnRelease01 : public WithRelease01<Base> {
 protected:
  void start_cluster() override {
    RealCluster& real = this->cluster.emplace();
    real.first().program = release01_program();
    // Without the settings that RealNode adds, which that release does not know.
    write_text(real.first().path("config.yaml"), "evictionHard: {}\n");
    real.start_coordinator();
    real.start_node("a");
  }
};

}  // namespace podkeeper::testing
