#include "runtime/protocol/wire.h"

#include <gmock/gmock.h>

#include "runtime/protocol/shim_protocol.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(ShimProtocol, KeepsAnyBytesAndSkipsFieldsOfLaterVersions) {
  const runtime::ShimReport sent{
      .runs = {{.container = "a=1:", .run = 3, .pre_stop = runtime::HookStatus{Instant{5s}, -1, {"\0\xff", 2}}}, {}}};
  runtime::ShimReport received;
  ASSERT_TRUE(runtime::from_wire("future=3:a=b" + runtime::to_wire(sent), received));
  EXPECT_EQ(received.runs, sent.runs);
  for (const char* damaged : {"version=9:1", "version=-1:", "version", "version=1:x"})
    EXPECT_FALSE(runtime::from_wire(damaged, received)) << damaged;
}

}  // namespace
}  // namespace podkeeper::testing
