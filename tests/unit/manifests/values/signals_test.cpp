#include "manifests/values/signals.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

TEST(ImageSignal, MayBeSpeltAsDockerAllows) {
  for (const char* spelling : {"SIGQUIT", "quit", "3"}) EXPECT_EQ(manifests::usual_signal_name(spelling), "SIGQUIT");
  EXPECT_EQ(manifests::usual_signal_name("37"), "SIGRTMIN+3");
  EXPECT_EQ(manifests::usual_signal_name("50"), "SIGRTMAX-14");
  EXPECT_EQ(manifests::usual_signal_name("64"), "SIGRTMAX");
  for (const char* wrong : {"0", "-9", "999", "SIGNOPE"}) EXPECT_EQ(manifests::usual_signal_name(wrong), std::nullopt);
}

}  // namespace
}  // namespace podkeeper::testing
