#include "systemd/logind_config.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;

TEST(LogindConfig, DropInsApplyByNameAcrossFoldersAndCanBeMasked) {
  const TempDir root;
  shell("cd " + root.path().native() + R"(; mkdir -p {etc,usr/lib}/systemd/logind.conf.d
    printf '[Login]\n#InhibitDelayMaxSec=5\nInhibitDelayMaxSec = 1min 30s\n' >etc/systemd/logind.conf
    echo InhibitDelayMaxSec=99 >etc/systemd/logind.conf.d/99-kubelet.conf
    echo InhibitDelayMaxSec=30 >usr/lib/systemd/logind.conf.d/unattended.conf
    echo InhibitDelayMaxSec=1 >usr/lib/systemd/logind.conf.d/z.conf; ln -s /dev/null etc/systemd/logind.conf.d/z.conf)");
  std::vector<Duration> limits;
  for (const systemd::DelaySetting& setting : systemd::delay_settings(root.path())) limits.push_back(setting.limit);
  EXPECT_THAT(limits, ElementsAre(90s, 99s, 30s));
}

}  // namespace
}  // namespace podkeeper::testing
