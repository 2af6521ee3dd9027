// Whole pods on a real machine: a database through a power-off, init containers through a power cut, and eviction.
#include "tests/guest/fixture.h"

namespace podkeeper::testing {
namespace {

using Workload = GuestTest;

TEST_F(Workload, PostgreSqlGoesThroughAPowerOffUnderAWriterAndLosesNothing) {
  const std::string notes = "/srv/example/writer/acknowledged";
  guest.sh(
      "cd /usr/share/doc/podkeeper/examples; cp config.yaml /etc/podkeeper; systemctl restart podkeeper; "
      "cp postgresql/* /etc/podkeeper/manifests");
  guest.await("test $(cat " + notes + " 2>&- | wc -l) -ge 30", 4min);

  guest.go_down_and_boot("systemctl poweroff");

  guest.await("podkeeper exec database -- pg_isready -h /tmp");
  EXPECT_THAT(guest.sh("podkeeper logs database"),
              AllOf(HasSubstr("database system was shut down at"), Not(ContainsRegex("interrupted|recovery|redo"))));
  EXPECT_THAT(guest.sh("podkeeper logs --previous database"),
              AllOf(HasSubstr("received fast shutdown request"), Not(HasSubstr("terminating connection"))));
  const json::value report = guest.document("shutdown report");
  EXPECT_EQ(at_path(report, "tiers.0.pods.0.name").text(), "writer");
  EXPECT_EQ(at_path(report, "tiers.0.pods.0.containers.0.exitCode").integer(), 128 + SIGTERM);
  EXPECT_EQ(at_path(report, "tiers.1.pods.0.containers.0.exitCode").integer(), 0);

  guest.sh("cp " + notes +
           " /root/acknowledged; podkeeper exec database -- psql -h /tmp -At 'password=change-this-password' "
           "-c 'select id from ledger' >/root/stored");
  EXPECT_EQ(guest.sh("grep -vxFf /root/stored /root/acknowledged || true"), "");
  EXPECT_EQ(guest.sh("sort /root/acknowledged | uniq -d"), "");
  EXPECT_GE(std::stoi(guest.sh("wc -l </root/acknowledged")), 30);
  // The writer has found it again, by the name of its Service.
  guest.await("! cmp -s /root/acknowledged " + notes, 4min);
}

TEST_F(Workload, AStatefulSetInTheDirectoryNeedsNoSetUpAndKeepsItsDataThroughAPowerOff) {
  const std::string claims =
      "{volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: "
      "{storage: 1Mi}}}}]}";
  guest.write("/etc/podkeeper/manifests/db.yaml",
              PodBuilder{"db", {"sh", "-c", "echo run >>/data/runs; exec puppet /var/journal $HOSTNAME"}}
                  .with("volumeMounts", "[{name: data, mountPath: /data}]")
                  .in_set("StatefulSet", 1, claims));
  guest.write("/etc/podkeeper/manifests/web.yaml",
              Guest::pod("web").priority_class("system-cluster-critical").in_set("ReplicaSet", 1));
  guest.await("test $(grep -c ' start ' /var/journal) = 2");
  EXPECT_EQ(guest.sh("ps -o user= -p $(systemctl show -P MainPID podkeeper-coordinator)"), "podkeeper\n");
  guest.sh("systemctl restart podkeeper; systemctl kill -s KILL podkeeper-coordinator");
  guest.await("podkeeper doctor | grep -q 'the coordinator is reached'");

  guest.go_down_and_boot("systemctl poweroff");

  guest.await("test $(podkeeper get pods --no-headers | grep -c Running) = 2");
  EXPECT_THAT(guest.journal().events_but_starts(), ElementsAre("db-0 SIGTERM", "db-0 exit", "web SIGTERM", "web exit"));
  EXPECT_EQ(guest.sh("podkeeper get pods --no-headers | wc -l"), "2\n");
  guest.await("test $(grep -c ' start ' /var/journal) = 4");
  EXPECT_EQ(guest.sh("podkeeper exec db-0 -- cat /data/runs"), "run\nrun\n");
}

TEST_F(Workload, AnImagePodHasItsLimitOutlivesTheAgentAndStopsInItsTurn) {
  guest.sh(R"(cd /tmp; mkdir root; cp $(which puppet) root; umoci init --layout layout; umoci new --image layout:1
    umoci insert --image layout:1 root /; umoci config --image layout:1 --config.stopsignal SIGINT
    tar -C layout -cf app.tar .; podkeeper image import app.tar --name app:1)");
  const auto image_pod = [](const std::string& name, const std::string& option) {
    return PodBuilder{name, {"/puppet", "/var/journal", name, option}}
        .with("image", "app:1")
        .with("resources", "{limits: {memory: 32Mi}}")
        .with("securityContext", "{seccompProfile: {type: RuntimeDefault}}")
        .with("volumeMounts", "[{name: v, mountPath: /var}]")
        .spec("volumes", "[{name: v, hostPath: {path: /var}}]");
  };
  guest.run(Guest::pod("first", {"linger=1000"}));
  guest.run(image_pod("middle", "linger=1000").priority(10));
  guest.run(Guest::pod("last").priority(20));
  guest.run(image_pod("hog", "allocate=64").restart("Never"));
  guest.await("podkeeper get pods | grep -q 'hog.* OOMKilled'");
  guest.sh("rm /etc/podkeeper/manifests/hog.yaml; podkeeper delete pod hog; systemctl restart podkeeper");
  EXPECT_THAT(guest.sh("podkeeper get pod middle"), ContainsRegex("1/1 +Running +0 "));

  guest.go_down_and_boot("systemctl poweroff");

  guest.await("test $(grep -c ' middle start ' /var/journal) = 2");
  EXPECT_THAT(guest.journal().events_but_starts(),
              ElementsAre("first SIGTERM", "first exit", "middle SIGINT", "middle exit", "last SIGTERM", "last exit"));
}

TEST_F(Workload, InitRunsAgainAfterAPowerCutAndShortMemoryEvictsTheLowerPriority) {
  const std::string mounts = "[{name: v, mountPath: /shared}]";
  guest.run(PodBuilder{"db", {"sh", "-c", "test -e /shared/marker && exec puppet /var/journal db allocate=40"}}
                .priority(1000)
                .with("volumeMounts", mounts)
                .init("mark", {"sh", "-c", "puppet /var/journal init quit=5000; touch /shared/marker"})
                .with("volumeMounts", mounts)
                .spec("volumes", "[{name: v, emptyDir: {medium: Memory}}]"));
  guest.await("podkeeper get pods | grep -q Running");

  guest.go_down_and_boot("sync; echo b >/proc/sysrq-trigger");

  guest.await("test $(grep -c ' db start ' /var/journal) = 2");
  EXPECT_THAT(guest.journal().events(),
              ElementsAre("init start", "init exit", "db start", "init start", "init exit", "db start"));
  EXPECT_EQ(at_path(guest.document("get pod db"), "status.containerStatuses.0.restartCount").integer(), 1);

  // The hog takes memory only on its first run, and leaves 60 MiB, which is under the default threshold.
  guest.sh("echo 'evictionPressureTransitionPeriod: 15s' >>/etc/podkeeper/config.yaml; systemctl restart podkeeper");
  const std::string greed =
      "$(test -e /run/fed || awk '/MemAvailable/ {print int($2 / 1024) - 60}' /proc/meminfo; touch /run/fed)";
  guest.run(PodBuilder{"hog", {"sh", "-c", "exec puppet /var/journal hog allocate=" + greed}}.pre_stop(
      Guest::puppet("hook", {"quit=0"})));
  guest.await("podkeeper get pods | grep -q 'hog.* Evicted'");
  EXPECT_THAT(guest.sh("podkeeper describe pod hog"), HasSubstr("low on resource: memory. Threshold quantity: 100Mi"));
  guest.await("test $(grep -c ' hog start ' /var/journal) = 2");

  EXPECT_THAT(guest.journal().events_but_starts(),
              ElementsAre("init exit", "init exit", "hook exit", "hog SIGTERM", "hog exit"));
}

}  // namespace
}  // namespace podkeeper::testing
