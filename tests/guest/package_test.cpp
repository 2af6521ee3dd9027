// Each package, installed as a user would: upgraded under running pods, taken through a power-off, and removed.
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

const std::string kAptInstall = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ";

// A pod of the directory, and one that the coordinator assigns. Together they need more than logind's default of 5 s.
void run_web_and_database(Guest& guest) {
  guest.write("/etc/podkeeper/manifests/db.yaml",
              priority_class("database", 1000) + "\n---\n" +
                  Guest::pod("db", {"linger=3000"}).priority_class("database").in_set("StatefulSet", 1));
  guest.run(Guest::pod("web", {"linger=3000"}).pre_stop(Guest::puppet("hook", {"quit=0"})));
  guest.await("test $(podkeeper get pods | grep -c '1/1 *Running') = 2", 5min);
}

void await_shutdown_lock(Guest& guest) {
  guest.await("podkeeper doctor | grep -q 'a power-off waits' && podkeeper doctor | grep -q 'coordinator is reached'");
  guest.await("systemctl is-system-running | grep -qE 'running|degraded'");
}

void expect_no_pod_disturbed(Guest& guest) {
  await_shutdown_lock(guest);
  guest.await("test $(podkeeper get pods | grep -c '1/1 *Running') = 2");
  EXPECT_THAT(guest.journal().events(), ::testing::UnorderedElementsAre("db start", "web start"));
  EXPECT_EQ(guest.sh("pgrep -c puppet"), "2\n");
  // Neither daemon still runs the program that was replaced.
  EXPECT_THAT(guest.sh("for unit in podkeeper podkeeper-coordinator; do "
                       "readlink /proc/$(systemctl show -P MainPID $unit)/exe; done"),
              ::testing::MatchesRegex("/usr[a-z/]*/podkeeper\n/usr[a-z/]*/podkeeper-coordinator\n"));
}

void expect_stopped_by_priority(Guest& guest) {
  EXPECT_THAT(guest.journal().events_but_starts(),
              ElementsAre("hook exit", "web SIGTERM", "web exit", "db SIGTERM", "db exit"));
}

void expect_ordered_power_off(Guest& guest) {
  await_shutdown_lock(guest);
  guest.go_down_and_boot("systemctl poweroff");
  guest.await("test $(grep -cE ' (db|web) start ' /var/journal) = 4", 5min);
  expect_stopped_by_priority(guest);
  const json::value report = guest.document("shutdown report");
  EXPECT_EQ(at_path(report, "cause").text(), "Logind");
  EXPECT_TRUE(at_path(report, "finished").is_true());
}

// Only the operator's data is left.
void expect_clean_removal(Guest& guest) {
  expect_stopped_by_priority(guest);
  EXPECT_EQ(guest.sh("pgrep -l podkeeper || pgrep -l puppet || true"), "");
  EXPECT_EQ(guest.sh("find /usr /etc /run/systemd/logind.conf.d -name '*podkeeper*' 2>&- || true"), "/etc/podkeeper\n");
  guest.sh("test -f /etc/podkeeper/manifests/db.yaml; test -f /var/lib/podkeeper/coordinator/cluster.db");
}

class Deb : public GuestTest, public ::testing::WithParamInterface<std::string> {
 protected:
  Deb() : GuestTest{{.release = GetParam(), .install = kAptInstall + "/root/podkeeper.deb"}} {}
};

TEST_P(Deb, InstallsWithAptAndPassesTheOrderedPowerOff) {
  EXPECT_EQ(guest.sh("stat -c %a /etc/podkeeper/config.yaml /etc/podkeeper/manifests"), "600\n700\n");
  run_web_and_database(guest);
  expect_ordered_power_off(guest);

  guest.sh(": >/var/journal; apt-get purge -y podkeeper; test ! -e /etc/podkeeper/config.yaml");
  expect_clean_removal(guest);
}

INSTANTIATE_TEST_SUITE_P(, Deb, kEachRelease, release_name);
INSTANTIATE_TEST_SUITE_P(Arm, Deb, ::testing::Values("arm64"), release_name);

class ArmMachine : public GuestTest {
 protected:
  ArmMachine() : GuestTest{{.release = "arm64"}} {}
};

// What depends on the processor: its name in images and labels, and the numbers of system calls.
TEST_F(ArmMachine, RunsAnImageUnderSeccompBehindAService) {
  guest.sh(
      R"(cd /tmp; mkdir -p root/bin; cp /bin/busybox root/bin; ln -s busybox root/bin/sh; echo hello >root/index.html
    umoci init --layout layout; umoci new --image layout:1; umoci insert --image layout:1 root /
    tar -C layout -cf app.tar .; podkeeper image import app.tar --name app:1)");
  guest.write("/etc/podkeeper/manifests/web.yaml",
              PodBuilder{"web", {"/bin/busybox", "httpd", "-f"}}
                      .with("image", "app:1")
                      .with("securityContext", "{seccompProfile: {type: RuntimeDefault}}")
                      .spec("nodeSelector", "{kubernetes.io/arch: arm64}")
                      .in_set("StatefulSet", 1) +
                  "\n---\n{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {selector: {app: web}, "
                  "ports: [{port: 80}]}}");

  guest.await("podkeeper exec web-0 -- /bin/busybox wget -qO- front | grep -qx hello", 4min);

  EXPECT_THAT(guest.sh("podkeeper exec web-0 -- /bin/busybox grep Seccomp: /proc/self/status"), HasSubstr("2"));
}

class Upgrade : public ::testing::TestWithParam<std::string> {};

TEST_P(Upgrade, FromTheReleasedPackageRestartsNoPod) {
  const std::string pattern = build_dir() / "releases" / GetParam() / "build/podkeeper_*.deb";
  if (run({"sh", "-c", "ls " + pattern}).code != 0)
    GTEST_SKIP() << "needs Debian 12, and the commit of release " << GetParam() << " in this clone's history";
  Guest guest{{.files = {pattern}, .install = kAptInstall + "/root/podkeeper_*.deb"}};
  run_web_and_database(guest);
  const std::string released = guest.sh("podkeeper --version");
  // dpkg must ask nothing about a file that has been edited, as on every machine of a cluster.
  const std::string settings = guest.sh("echo '# mine' >>/etc/podkeeper/config.yaml; cat /etc/podkeeper/config.yaml");

  guest.sh(kAptInstall + "/root/podkeeper.deb");

  EXPECT_NE(guest.sh("podkeeper --version"), released);
  EXPECT_EQ(guest.sh("cat /etc/podkeeper/config.yaml"), settings);
  expect_no_pod_disturbed(guest);
  // The pods still have the release's shims.
  expect_ordered_power_off(guest);
}

INSTANTIATE_TEST_SUITE_P(, Upgrade, ::testing::ValuesIn(must(list_directory(source_dir() / "tests/releases"))));

class RpmAndTarball : public GuestTest {
 protected:
  RpmAndTarball()
      : GuestTest{{.release = "debian13",
                   .files = {build_dir() / "podkeeper-*.rpm", build_dir() / "podkeeper-*.tar.gz"},
                   .install = ""}} {}
};

TEST_F(RpmAndTarball, EachInstallsUpgradesAndIsRemovedCleanly) {
  // rpm's database knows nothing of the packages that dpkg installed.
  guest.sh("rpm -i --nodeps /root/*.rpm; rpm -V --nodeps podkeeper; systemctl is-enabled podkeeper");
  EXPECT_EQ(guest.sh("stat -c %a /etc/podkeeper/config.yaml /etc/podkeeper/manifests"), "600\n700\n");
  run_web_and_database(guest);
  guest.sh("echo '# mine' >>/etc/podkeeper/config.yaml; rpm --reinstall --nodeps /root/*.rpm");
  guest.sh("grep -x '# mine' /etc/podkeeper/config.yaml");
  expect_no_pod_disturbed(guest);
  EXPECT_THAT(guest.sh("cd /root; tar -xf *.tar.gz; podkeeper-*/install || echo refused"),
              ContainsRegex("installed from a package.*refused"));
  guest.sh("rpm -e podkeeper");
  expect_clean_removal(guest);

  guest.sh(": >/var/journal; /root/podkeeper-*/install");
  guest.await("test $(podkeeper get pods | grep -c '1/1 *Running') = 2 && test $(grep -c ' start ' /var/journal) = 2");
  guest.sh("echo '# mine' >>/etc/podkeeper/config.yaml; /root/podkeeper-*/install");
  guest.sh("grep -x '# mine' /etc/podkeeper/config.yaml");
  expect_no_pod_disturbed(guest);
  expect_ordered_power_off(guest);
  guest.sh(": >/var/journal; /root/podkeeper-*/install --remove");
  expect_clean_removal(guest);

  // From the tarball to a package.
  guest.sh(": >/var/journal; /root/podkeeper-*/install");
  guest.await("test $(podkeeper get pods | grep -c '1/1 *Running') = 2 && test $(grep -c ' start ' /var/journal) = 2");
  EXPECT_THAT(guest.sh("rpm -i --nodeps /root/*.rpm"), HasSubstr("hides this one"));
  guest.sh("/root/podkeeper-*/install --remove; systemctl is-enabled podkeeper");
  expect_no_pod_disturbed(guest);
  EXPECT_EQ(guest.sh("readlink /proc/$(systemctl show -P MainPID podkeeper)/exe"), "/usr/bin/podkeeper\n");
  guest.sh(": >/var/journal; rpm -e podkeeper");
  expect_clean_removal(guest);
}

}  // namespace
}  // namespace podkeeper::testing
