// A machine in trouble still shuts down within its budget, and says what was wrong. One boot serves every fault.
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

constexpr double kBudgetSeconds = 20;

class Fault : public GuestTest {
 protected:
  void SetUp() override {
    guest.sh(R"(systemctl stop podkeeper podkeeper-pods
      for folder in /var/lib/podkeeper /srv; do
        disk=/root/$(basename $folder).disk
        truncate -s 32M $disk; mkfs.ext4 -q -m 0 -e remount-ro $disk; mount -o loop $disk $folder
      done
      printf 'shutdownGracePeriod: 20s\nevictionHard: {}\nmanifestRemovalDelay: 0s\n' >/etc/podkeeper/config.yaml; systemctl start podkeeper)");
    guest.run(Guest::pod("web", {"ignore"}).grace(4s));
    guest.run(Guest::pod("db").priority(1000).grace(6s).pre_stop(Guest::puppet("hook", {"quit=0"})));
  }

  // Returns what the command printed. The script runs once the first tier has been signalled.
  std::string shut_down(const std::string& meanwhile = ":") {
    guest.await("test $(podkeeper get pods | grep -cE '^(web|db)-guest +1/1 +Running') = 2");
    const std::string output = guest.sh(R"(: >/var/journal
      { until grep -q 'web SIGTERM' /var/journal; do sleep 0.1; done; )" +
                                        meanwhile + R"(; } &
      cut -d' ' -f1 /proc/uptime >/run/times; podkeeper shutdown start; cut -d' ' -f1 /proc/uptime >>/run/times; wait)");
    EXPECT_LT(std::stod(guest.sh("awk '{span = $1 - span} END {print span}' /run/times")), kBudgetSeconds) << output;
    expect_order();
    return output;
  }

  void expect_order() {
    const Journal journal = guest.journal();
    EXPECT_THAT(journal.events_but_starts(), ElementsAre("web SIGTERM", "hook exit", "db SIGTERM", "db exit"));
    EXPECT_GT(journal.seconds_between("web SIGTERM", "db SIGTERM"), 3);
  }

  void resume(const std::string& cure = ":") { guest.sh(cure + "; podkeeper shutdown cancel"); }
  std::string agent_log() { return guest.sh("journalctl --sync; journalctl -u podkeeper"); }

  void jump_the_clock() {
    for (const std::string jump : {"+1 year", "-2 years"}) {
      shut_down("date -s '" + jump + "'");
      resume();
    }
    EXPECT_THAT(agent_log(), AllOf(HasSubstr("clock has jumped forward by"), HasSubstr("clock has jumped back by")));
  }

  void fill_the_disk() {
    guest.sh("cat /dev/zero >/var/lib/podkeeper/filler || true; sync; cat /dev/zero >/var/lib/podkeeper/more || true");
    EXPECT_THAT(shut_down(), ContainsRegex("not on record.*No space left on device"));
    resume("rm /var/lib/podkeeper/filler /var/lib/podkeeper/more");
  }

  void truncate_the_state() {
    guest.await("test $(podkeeper get pods | grep -c ' 1/1 ') = 2");
    guest.sh(R"(systemctl stop podkeeper; : >/var/journal
      find /var/lib/podkeeper -name '*.json' -exec truncate -s 20 {} +; systemctl start podkeeper)");
    guest.await("test $(grep -cE ' (web|db) start ' /var/journal) = 2");
    EXPECT_EQ(guest.sh("pgrep -c puppet"), "2\n");
    shut_down();
    EXPECT_THAT(agent_log(), AllOf(HasSubstr("pod.json is damaged"), HasSubstr("shutdown.json is damaged")));
    resume();
  }

  void set_off_a_fork_bomb() {
    EXPECT_EQ(guest.sh("sort -u /sys/fs/cgroup/system.slice/podkeeper-pods.service/*.main/pids.max"),
              guest.sh("echo $(($(cat /proc/sys/kernel/threads-max) / 2))"));
    guest.sh("echo 'podPidsLimit: 100' >>/etc/podkeeper/config.yaml; systemctl restart podkeeper");
    guest.write("/etc/podkeeper/manifests/bomb.yaml",
                PodBuilder{"bomb", {"perl", "-e", "$SIG{TERM} = 'IGNORE'; fork while 1"}}.grace(2s).yaml());
    guest.await("test $(pgrep -c perl) = 100");
    EXPECT_THAT(shut_down(), ContainsRegex("bomb .*SIGKILL"));
    EXPECT_EQ(guest.sh("pgrep -c perl || true"), "0\n");
    EXPECT_THAT(agent_log(), HasSubstr("bomb: Container main wanted more processes than podPidsLimit allows"));
    guest.sh("rm /etc/podkeeper/manifests/bomb.yaml");
    guest.await("! podkeeper get pod bomb");
    resume();
  }

  void freeze_a_pods_disk() {
    guest.await("test $(podkeeper get pods | grep -c ' 1/1 ') = 2");
    guest.sh("fsfreeze -f /srv");
    guest.write("/etc/podkeeper/manifests/stuck.yaml", PodBuilder{"stuck", {"touch", "/srv/file"}}.grace(2s).yaml());
    guest.await("pgrep -r D touch");
    EXPECT_THAT(shut_down(), ContainsRegex("stuck .*SIGKILL at .*, not seen to stop"));
    EXPECT_THAT(agent_log(), HasSubstr("stuck: not seen to stop, perhaps blocked on a disk"));
    resume("rm /etc/podkeeper/manifests/stuck.yaml; fsfreeze -u /srv");
  }

  void freeze_the_state_disk() {
    guest.await("test $(podkeeper get pods | grep -c ' 1/1 ') = 2");
    guest.sh("fsfreeze -f /var/lib/podkeeper");
    EXPECT_THAT(shut_down(), HasSubstr("the disk of /var/lib/podkeeper does not answer"));
    resume("fsfreeze -u /var/lib/podkeeper");
  }

  void power_off_with_a_read_only_disk() {
    guest.await("test $(podkeeper get pods | grep -c ' 1/1 ') = 2");
    guest.go_down_and_boot(R"(: >/var/journal; device=$(basename $(findmnt -no SOURCE /var/lib/podkeeper))
      echo test >/sys/fs/ext4/$device/trigger_fs_error; systemctl disable podkeeper; systemctl poweroff)");
    expect_order();
    EXPECT_THAT(guest.sh("journalctl -b -1 -u podkeeper"), ContainsRegex("not on record.*Read-only file system"));
    EXPECT_THAT(guest.sh("journalctl -b -1 -u systemd-logind"), Not(HasSubstr("inhibitor timeout")));
  }
};

TEST_F(Fault, NoneKeepsAShutdownFromEndingInOrderAndInTime) {
  fill_the_disk();
  truncate_the_state();
  set_off_a_fork_bomb();
  freeze_a_pods_disk();
  freeze_the_state_disk();
  jump_the_clock();
  power_off_with_a_read_only_disk();
}

}  // namespace
}  // namespace podkeeper::testing
