#include "agent/settings/settings.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::agent {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Settings, ThePackagedFileShowsTheDefaults) {
  const std::string path = testing::source_dir() / "systemd/config.yaml";
  EXPECT_THAT(read_settings(path).diagnostics, IsEmpty());

  const SettingsFile shown = parse_settings(
      testing::shell("grep -vE 'CriticalPods|ByPodPriority|priority:' " + path + " | sed -nE 's/^#([a-z]|  )/\\1/p'"));
  const Settings defaults;
  EXPECT_THAT(shown.bytes, HasSubstr("\nmaxPods:"));
  EXPECT_THAT(shown.diagnostics, IsEmpty());
  const auto values = [](const Settings& s) {
    return std::tuple{s.shutdown.budget,  s.manifests,  s.max_pods,         s.log_max_bytes, s.log_max_files,
                      s.longest_back_off, s.node_grace, s.eviction_timeout, s.failover_after};
  };
  EXPECT_EQ(values(shown.settings), values(defaults));
}

TEST(Settings, ABlockFromAKubeletConfigurationCanBePasted) {
  const SettingsFile file = parse_settings(R"(apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
shutdownGracePeriod: 0s
shutdownGracePeriodCriticalPods: 0s
shutdownGracePeriodByPodPriority:
  - {priority: 100000, shutdownGracePeriodSeconds: 60}
  - {priority: 0, shutdownGracePeriodSeconds: 30}
)");
  EXPECT_THAT(file.diagnostics, IsEmpty());
  EXPECT_EQ(file.settings.shutdown.budget, 90s);
  EXPECT_EQ(file.settings.shutdown.tiers.at(0).period, 30s);
  EXPECT_EQ(parse_settings("shutdownGracePeriod: 1m30.5s").settings.shutdown.budget, 90500ms);
}

TEST(Settings, MistakesNameTheirLineAndCause) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"rebootCommand: ['']", "rebootCommand: must be a program and its arguments"},
           {"rebootWindow: Sut 03:00-05:00", "has \"Sut\", which is no day"},
           {"backupRepository: /backups", "backupRepository: needs backupPasswordFile too"},
           {"backupRepository: backups\nbackupPasswordFile: /key", "must be an absolute path, or a remote repository"},
           {"backupKeep: {daily: 0}", "backupKeep: must keep some snapshots"},
           {"{backupRepository: /a, backupPasswordFile: /key, clusterBackupRepository: /b, clusterBackupPasswordFile: "
            "/key}",
            "needs a repository and a password of its own"},
           {"shutdownGracePeriod: 30", "f:1: error: shutdownGracePeriod: must be a duration with a unit"},
           {"shutdownGracePeriod: -5s", "is not a duration"},
           {"shutdownGracePeriod: 2s", "at least 3s"},
           {"shutdownGracePeriod: 10s\nshutdownGracePeriodCriticalPods: 20s",
            "f:2: error: shutdownGracePeriodCriticalPods: is longer than"},
           {"shutdownGracePeriod: 10s\nshutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: "
            "9}]",
            "cannot be given with"},
           {"shutdownGracePeriodByPodPriority:\n- {priority: 0, shutdownGracePeriodSeconds: 9}\n- {priority: 0, "
            "shutdownGracePeriodSeconds: 9}",
            "f:3: "},
           {"containerLogMaxSize: 10m", "write it like 10Mi"},
           {"auditLogMaxSize: 50m", "must be 0, or at least 256Ki"},
           {"auditLogMaxSize: -1Mi", "must be 0, or at least 256Ki"},
           {"auditLogMaxSize: plenty", "f:1: error: auditLogMaxSize: "},
           {"containerLogMaxFiles: 1", "at least 2"},
           {"podLogsDir: logs", "must be an absolute path, or none"},
           {"statefulFailoverAfter: 15s", "must be never, or a duration of at least 16s"},
           {"statefulFailoverAfter: soon", "must be never, or a duration"},
           {"podEvictionTimeout: -1s", "is not a duration"},
           {"maxpods: 5", "did you mean \"maxPods\"?"},
           {"just words", "must be a map"}}) {
    const SettingsFile file = parse_settings(text);
    ASSERT_EQ(file.diagnostics.size(), 1) << text;
    EXPECT_THAT(file.diagnostics[0].format("f"), HasSubstr(error));
  }
}

}  // namespace
}  // namespace podkeeper::agent
