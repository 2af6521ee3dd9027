#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

Finished check_log(const std::string& reason) {
  const TempDir folder;
  write_text(folder / "log",
             "[ RUN      ] A.Passes\n[       OK ] A.Passes (0 ms)\n[ RUN      ] A.Skips\na_test.cpp:1: Skipped\n" +
                 reason + "\n[  SKIPPED ] A.Skips (0 ms)\n[  SKIPPED ] 1 test, listed below:\n[  SKIPPED ] A.Skips\n");
  return run({source_dir() / ".ci/refuse-skips", folder / "log"});
}

TEST(Ci, RefusesEverySkipButThoseForWantOfTheSharedFolder) {
  EXPECT_EQ(check_log("needs ../shared: there is no corpus").code, 0);
  for (const std::string reason : {"needs loop devices", ""}) {
    const Finished refused = check_log(reason);
    EXPECT_EQ(refused.code, 1);
    EXPECT_EQ(refused.err, "CI may not skip A.Skips: " + reason + "\n");
  }
}

}  // namespace
}  // namespace podkeeper::testing
