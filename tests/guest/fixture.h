#pragma once

#include <csignal>

#include <gmock/gmock.h>

#include "tests/support/guest.h"
#include "tests/support/real_node.h"

namespace podkeeper::testing {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class GuestTest : public ::testing::Test {
 protected:
  explicit GuestTest(Guest::Options options = {}) : guest{std::move(options)} {}

  void TearDown() override {
    if (HasFailure()) std::cerr << "The guest's console:\n" << guest.console();
  }

  Guest guest;
};

// For a test that runs on both: INSTANTIATE_TEST_SUITE_P(, Suite, kEachRelease, release_name).
class EachReleaseTest : public GuestTest, public ::testing::WithParamInterface<std::string> {
 protected:
  EachReleaseTest() : GuestTest{{.release = GetParam()}} {}
};
inline const auto kEachRelease = ::testing::Values("debian12", "debian13");
inline std::string release_name(const ::testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace podkeeper::testing
