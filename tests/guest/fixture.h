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
  void TearDown() override {
    if (HasFailure()) std::cerr << "The guest's console:\n" << guest.console();
  }

  Guest guest;
};

}  // namespace podkeeper::testing
