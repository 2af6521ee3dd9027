// Init containers, hooks, probes, eviction and metrics on real processes. The simulator checks their timing.
#include "tests/process/fixture.h"
#include "tests/support/real_etcd.h"

namespace podkeeper::testing {
namespace {

using ::testing::ContainsRegex;

class Health : public RunningNodeTest {
 protected:
  PodBuilder probed(const std::string& name, const std::string& handler, const char* kind = "readinessProbe") const {
    return node->pod(name).with(kind, "{periodSeconds: 1, " + handler + "}");
  }

  void await_event_text(const std::string& pod, const std::string& text) const {
    node->await_output({"describe", "pod", pod}, text);
  }

  void restart_with(const std::string& settings) {
    node->kill_agent();
    node->configure(settings);
    node->start_agent();
  }

  std::string scrape() const {
    return shell("curl -sf --unix-socket " + (node->state() / "metrics.sock").native() + " http://node/metrics");
  }
};

TEST_F(Health, ContainersStartInOrderAndSidecarsStopInReverse) {
  node->write(node->pod("app", {"linger=300"})
                  .sidecar("first", node->puppet("first"))
                  .with("lifecycle", "{postStart: {" +
                                         exec_handler(sh("until grep -qs first " + node->path("journal").native() +
                                                         "; do sleep 0.01; done")) +
                                         "}}")
                  .init("setup", node->puppet("setup"))
                  .sidecar("second", node->puppet("second", {"linger=300"})));
  const int setup = node->await_event("setup start").pid;
  node->await_status("app", "Init:1/3");
  EXPECT_THAT(node->output({"get", "pods"}), ContainsRegex("app-node +1/3 "));
  ::kill(setup, SIGUSR2);
  node->await_event("app start");
  node->await_event("second start");

  node->remove("app");
  await_nothing_left();

  EXPECT_THAT(node->journal().events_but_starts(),
              ElementsAre("setup exit", "app SIGTERM", "app exit", "second SIGTERM", "second exit", "first SIGTERM",
                          "first exit"));
  EXPECT_GT(node->journal().seconds_between("setup exit", "second start"), 0);
}

TEST_F(Health, AFailingInitContainerShowsInTheStatusWithItsLastWords) {
  node->write(node->pod("app")
                  .restart("Never")
                  .init("setup", sh("seq 100; exit 3"))
                  .with("terminationMessagePolicy", "FallbackToLogsOnError"));
  node->await_status("app", "Init:Error");

  EXPECT_EQ(node->field("app", "status.phase"), "Failed");
  EXPECT_EQ(node->field("app", "status.initContainerStatuses.0.state.terminated.message"), shell("seq 21 100"));
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.state.waiting.reason"), "PodInitializing");
  EXPECT_EQ(node->output({"logs", "app", "-c", "setup", "--tail", "1"}), "100\n");
  await_nothing_left();
}

TEST_F(Health, AFailedPostStartHookStopsTheContainerTheUsualWay) {
  node->write(PodBuilder{"app", {"sleep", "1000"}}.restart("Never").with(
      "lifecycle", "{postStart: {" + exec_handler(sh("echo no luck; exit 4")) + "}, preStop: {" +
                       exec_handler(node->puppet("hook", {"quit=0"})) + "}}"));
  node->await_status("app", "Error");

  EXPECT_THAT(node->output({"describe", "pod", "app"}),
              ContainsRegex("FailedPostStartHook .* exited with code 4: no luck"));
  EXPECT_THAT(node->journal().events(), ElementsAre("hook start", "hook exit"));
}

TEST_F(Health, NetworkProbesJudgeARealServerAsTheKubeletDoes) {
  shell(
      "ip link add own type veth peer name peer; "
      "ip address add 192.0.2.1/24 dev own; ip link set own up; ip link set peer up");
  restart_with("");
  run_nginx(R"(listen 192.0.2.1:8081;
               location /away { return 302 http://192.0.2.7/; }
               location /good { return 204; }
               location /near { return 302 /bad; }
               location /bad { return 503; })");
  node->write(probed("named", "httpGet: {port: web, path: /good}").with("ports", "[{name: web, containerPort: 8080}]"));
  node->write(probed("secure", "httpGet: {port: 8443, scheme: HTTPS, path: /good}"));
  node->write(probed("away", "httpGet: {port: 8080, path: /away}"));
  node->write(probed("own-address", "tcpSocket: {port: 8081}"));
  node->write(probed("open", "tcpSocket: {port: 8080}"));
  node->write(probed("near", "httpGet: {port: 8080, path: /near}"));
  node->write(probed("closed", "tcpSocket: {port: 9}"));

  for (const char* pod : {"named", "secure", "away", "own-address", "open"}) node->await_ready(pod);
  EXPECT_EQ(node->field("named", "status.podIP"), "192.0.2.1");
  await_event_text("away", "ProbeWarning");
  await_event_text("near", "Readiness probe failed: HTTP probe failed with statuscode: 503");
  await_event_text("closed", "Readiness probe failed: connect to 127.0.0.1:9: Connection refused");
  EXPECT_EQ(node->field("closed", "status.conditions.2.message"), "containers with unready status: [main]");
}

TEST_F(Health, AGrpcProbeAsksTheHealthService) {
  const RealEtcd etcd;
  // A gRPC message of two bytes, which say NOT_SERVING.
  write_text(node->path("answer"), {"\0\0\0\0\2\10\2", 7});
  run_nginx("listen 8082 http2; error_page 405 =200 /answer; location = /answer { root " + node->path("").native() +
            "; } location / { return 405; }");
  node->write(probed("serving", "grpc: {port: 2379}"));
  node->write(probed("unknown", "grpc: {port: 2379, service: shop}"));
  node->write(probed("draining", "grpc: {port: 8082}"));
  node->write(probed("plain", "grpc: {port: 8080}"));

  node->await_ready("serving");
  await_event_text("unknown", "Readiness probe failed: the server has no grpc.health.v1.Health for \"shop\"");
  await_event_text("draining", "Readiness probe failed: the health service answers NOT_SERVING");
  await_event_text("plain", "Readiness probe failed: the server does not speak gRPC");
}

TEST_F(Health, AProbeThatHangsIsKilledAndFails) {
  node->run_pod(
      probed("app", "failureThreshold: 1, " + exec_handler(node->puppet("probe", {"ignore"})), "livenessProbe"));

  await_death(node->await_event("probe start").pid);
  node->await_event("app start", 2);

  EXPECT_THAT(node->output({"describe", "pod", "app"}), AllOf(HasSubstr("Liveness probe failed: timed out after 1s"),
                                                              HasSubstr("failed liveness probe, will be restarted")));
  EXPECT_EQ(node->journal().count("app SIGTERM"), 1);
}

TEST_F(Health, AProbeThatCannotRunIsReportedAndKillsNothing) {
  node->run_pod(probed("app", "failureThreshold: 1, " + exec_handler({"/no/such/check"}), "livenessProbe")
                    .with("readinessProbe", "{tcpSocket: {port: nameless}}"));

  const auto repeated = ContainsRegex(R"(\(x[0-9]+\) +Liveness probe errored: exec /no/such/check: No such file)");
  await("a second error", [&] { return ::testing::Value(node->output({"describe", "pod", "app"}), repeated); });
  await_event_text("app", "Readiness probe errored: the container has no port named \"nameless\"");
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.ready"), "false");
  EXPECT_THAT(node->journal().events(), ElementsAre("app start"));
}

TEST_F(Health, ReadyNeverFlipsWhenTheAgentRestarts) {
  node->run_pod(
      probed("app", "successThreshold: 2, " + exec_handler(node->puppet("probe", {"quit=0"})))
          .with("livenessProbe", "{initialDelaySeconds: 60, failureThreshold: 1, " + exec_handler({"false"}) + "}"));
  node->await_ready("app");
  const std::string conditions = node->field("app", "status.conditions");

  node->agent().signal(SIGTERM);
  node->agent().wait();
  node->start_agent();

  const int probes = node->journal().count("probe exit");
  do {
    ASSERT_EQ(node->field("app", "status.conditions"), conditions);
  } while (node->journal().count("probe exit") < probes + 2);
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.restartCount"), "0");
}

TEST_F(Health, AFullDiskEvictsTheLowerPriorityWhichComesBackWithAnEmptyVolume) {
  node->kill_agent();
  shell("mount -t tmpfs -o size=20M,mode=700 tmpfs " + node->state().native());
  node->configure("evictionHard: {nodefs.available: 50%}\nevictionPressureTransitionPeriod: 0s");
  node->start_agent();
  const auto writer = [&](const std::string& name) {
    return node->pod(name).with("volumeMounts", "[{name: v, mountPath: /run/v}]").spec("volumes", "[{name: v}]");
  };
  node->run_pod(writer("db").priority(1000));
  node->run_pod(writer("batch").pre_stop(node->puppet("hook", {"quit=0"})));

  inside("db", "head -c 8M /dev/zero >/run/v/file");
  inside("batch", "head -c 4M /dev/zero >/run/v/file");
  node->await_status("batch", "Evicted");
  EXPECT_THAT(node->field("batch", "status.message"),
              HasSubstr("low on resource: ephemeral-storage. Threshold quantity: 10Mi"));
  EXPECT_THAT(scrape(),
              AllOf(HasSubstr("podkeeper_evictions_total 1\n"), HasSubstr("pressure{resource=\"disk\"} 1\n")));
  node->await_status("batch", "Running");

  EXPECT_THAT(node->journal().events_but_starts(), ElementsAre("hook exit", "batch SIGTERM", "batch exit"));
  EXPECT_EQ(inside("batch", "ls /run/v"), "");
  shell("umount -l " + node->state().native());
}

TEST_F(Health, MetricsPassPromtoolAndAreOnTheNetworkOnlyIfConfigured) {
  node->run_pod(node->pod("stubborn", {"ignore", "allocate=20"}).grace(1s));
  node->write(PodBuilder{"crashing", {"false"}});
  node->write(node->pod("held").priority_class("missing"));
  node->await_status("crashing", "CrashLoopBackOff");
  node->await_status("held", "PriorityClassNotFound");
  EXPECT_EQ(shell("ss -Hltn"), "");
  const std::string running = scrape();
  node->output({"shutdown", "start"});
  const std::string stopped = scrape();

  for (const char* line :
       {R"(pods\{phase="Pending"\} 1)", R"(pods\{phase="Running"\} 2)",
        R"(pod_ready\{namespace="default",pod="stubborn-node"\} 1)",
        R"(container_restarts_total\{[^}]*crashing[^}]*\} 1)", R"(container_waiting\{[^}]*"CrashLoopBackOff"\} 1)",
        R"(container_memory_working_set_bytes\{[^}]*stubborn[^}]*\} 2[0-9]{7})",
        R"(container_cpu_usage_seconds_total\{[^}]*stubborn[^}]*\} 0\.[0-9]+)", "pod_start_duration_seconds_count 2",
        "shutdown_lock_held 0"}) {
    EXPECT_THAT(running, ContainsRegex(std::string{"\npodkeeper_"} + line + "\n"));
  }
  EXPECT_THAT(stopped,
              AllOf(HasSubstr("last_shutdown_killed_pods 1\n"), HasSubstr("stop_duration_seconds_bucket{le=\"1\"} 0\n"),
                    HasSubstr("stop_duration_seconds_count 1\n")));
  write_text(node->path("running"), running);
  restart_with("metricsBindAddress: 127.0.0.1:10249");
  const std::string promtool = (build_dir() / "servers/usr/bin/promtool").native() + " check metrics 2>&1";
  EXPECT_EQ(shell(promtool + " <" + node->path("running").native()), "");
  EXPECT_EQ(shell("set -o pipefail; curl -sf 127.0.0.1:10249/metrics | " + promtool), "");
  EXPECT_EQ(
      shell(
          "for how in '127.0.0.1:10249/' '-XPUT 127.0.0.1:10249/metrics' \"-HBig:$(seq -s, 9000) 127.0.0.1:10249\"; do "
          "curl -so /dev/null -w '%{http_code} ' $how || true; done"),
      "404 405 431 ");
}

}  // namespace
}  // namespace podkeeper::testing
