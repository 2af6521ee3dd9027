// What each program is linked with, since all of it is in memory.
#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

int symbols_in(const char* program, const std::string& prefix) {
  return std::stoi(shell("nm -C " + built(program) + " | grep -c " + prefix + " || true"));
}

TEST(Linking, TheShimHasNoBoost) {
  EXPECT_EQ(symbols_in("podkeeper-shim", "boost::"), 0);
  EXPECT_GT(symbols_in("podkeeper", "boost::"), 0);
}

TEST(Linking, TheAgentHasNoCoordinator) {
  EXPECT_EQ(symbols_in("podkeeper", "podkeeper::coordinator::"), 0);
  EXPECT_GT(symbols_in("podkeeper-coordinator", "podkeeper::coordinator::"), 0);
}

}  // namespace
}  // namespace podkeeper::testing
