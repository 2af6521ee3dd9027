#include <random>

#include <gmock/gmock.h>

#include "base/json_fields.h"
#include "coordinator/node_link/assignment_stream.h"
#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

PodBuilder sized_pod(const std::string& name, const std::string& cpu = "0") {
  return PodBuilder{name, {"run"}}.with("resources", "{requests: {cpu: " + cpu + "}}");
}

std::string affinity(const std::string& type, const std::string& app, const std::string& key) {
  return "{" + type + ": {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: " + app +
         "}}, topologyKey: " + key + "}]}}";
}

TEST(Scheduler, SpreadsReplicasAndSaysWhyEachNodeWasRefused) {
  SimulatedCluster cluster{"a b c d"};
  cluster.apply(sized_pod("web").in_set("ReplicaSet", 8));
  EXPECT_THAT(cluster.column("pods", "spec.nodeName"), UnorderedElementsAre("a", "a", "b", "b", "c", "c", "d", "d"));
  cluster.apply(sized_pod("hog", "4").spec("nodeName", "a").yaml());
  cluster.apply(sized_pod("server").spec("nodeName", "b").with("ports", "[{containerPort: 80}]").yaml());
  cluster.patch("node/c", "{spec: {taints: [{key: gpu, value: 'yes', effect: NoSchedule}]}}");
  for (const char* node : {"node/a", "node/b"}) cluster.patch(node, "{metadata: {labels: {disk: ssd}}}");

  cluster.apply(
      sized_pod("new", "1").spec("nodeSelector", "{disk: ssd}").with("ports", "[{containerPort: 80}]").yaml());

  EXPECT_THAT(cluster.event_messages("FailedScheduling"),
              ElementsAre("0/4 nodes are available. a: has insufficient cpu; b: has no free port 80/TCP; "
                          "c: has the taint gpu=yes:NoSchedule; d: lacks the label disk=ssd."));
  cluster.remove("pod/server");
  EXPECT_EQ(cluster.field("pod/new", "spec.nodeName"), "b");
}

TEST(Scheduler, FollowsNodeAffinityBothRequiredAndPreferred) {
  SimulatedCluster cluster;
  cluster.patch("node/b", "{metadata: {labels: {cores: '8'}}}");
  cluster.patch("node/c", "{metadata: {labels: {cores: '16', fast: 'true'}}}");
  cluster.apply(sized_pod("web")
                    .spec("affinity", R"({nodeAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: cores, operator: Gt, values: ['4']}]}]},
    preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}]}})")
                    .with("resources", "{requests: {cpu: 2}}")
                    .in_set("ReplicaSet", 5));
  EXPECT_THAT(cluster.column("pods", "spec.nodeName"), ElementsAre("c", "c", "b", "b", ""));
}

TEST(Scheduler, FollowsPodAffinityAntiAffinityBothWaysAndSpreadConstraints) {
  SimulatedCluster cluster;
  cluster.patch("node/a", "{metadata: {labels: {zone: x}}}");
  cluster.patch("node/b", "{metadata: {labels: {zone: x}}}");
  cluster.patch("node/c", "{metadata: {labels: {zone: z}}}");
  cluster.apply(sized_pod("cache").spec("affinity", affinity("podAffinity", "db", "zone")).yaml());
  EXPECT_EQ(cluster.field("pod/cache", "spec.nodeName"), "");
  cluster.apply(sized_pod("db")
                    .metadata("labels", "{app: db}")
                    .spec("nodeSelector", "{zone: z}")
                    .spec("affinity", affinity("podAntiAffinity", "batch", "zone"))
                    .yaml());
  cluster.apply(sized_pod("batch")
                    .spec("affinity", affinity("podAntiAffinity", "batch", "kubernetes.io/hostname"))
                    .in_set("ReplicaSet", 3));
  EXPECT_THAT(cluster.column("pods", "spec.nodeName"), ElementsAre("c", "c", "a", "b", ""));

  cluster.remove("pods");
  cluster.remove("rs/batch");
  cluster.apply(sized_pod("web")
                    .spec("topologySpreadConstraints",
                          "[{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: "
                          "{matchLabels: {app: web}}}]")
                    .in_set("ReplicaSet", 6));
  EXPECT_THAT(cluster.column("pods", "spec.nodeName"), Contains("c").Times(3));
}

TEST(Scheduler, PreemptsTheFewestAndLowestAndKeepsTheRoomForThePreemptor) {
  SimulatedCluster cluster{"a b"};
  cluster.apply(priority_class("mid", 5) + "---\n" + priority_class("high", 10));
  cluster.apply(sized_pod("mid", "4").priority_class("mid").spec("nodeName", "a").yaml());
  for (const char* name : {"low1", "low2", "low3", "low4"}) cluster.apply(sized_pod(name, "1").yaml());
  cluster.apply(sized_pod("meek", "2")
                    .priority_class("mid")
                    .spec("preemptionPolicy", "Never")
                    .spec("schedulingGates", "[{name: later}]")
                    .yaml());
  cluster.apply(sized_pod("small", "1").yaml());
  cluster.stops_are_held = true;
  cluster.take_timeline();

  cluster.apply(sized_pod("high", "2").priority_class("high").yaml());
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop low3", "stop low4"));
  EXPECT_EQ(cluster.field("pod/high", "status.nominatedNodeName"), "b");
  cluster.confirm_stop("low3");
  cluster.confirm_stop("low4");
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start high"));

  cluster.patch("pod/meek", "{spec: {schedulingGates: null}}");
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
  cluster.remove("pod/high", "{gracePeriodSeconds: 0}");
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("start meek"));
}

TEST(Scheduler, ANoExecuteTaintEvictsWhenTheTolerationEndsAndCannotMakeASetSpin) {
  SimulatedCluster cluster{"a"};
  cluster.apply(sized_pod("plain").yaml());
  cluster.apply(sized_pod("patient")
                    .spec("tolerations", "[{key: k, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]")
                    .yaml());
  cluster.apply(sized_pod("immune").spec("tolerations", "[{operator: Exists}]").yaml());
  cluster.patch("node/a", "{spec: {taints: [{key: k, effect: NoExecute}]}}");
  cluster.advance(60s);
  EXPECT_THAT(cluster.names(), ElementsAre("patient", "immune"));
  cluster.advance(1s);
  EXPECT_THAT(cluster.names(), ElementsAre("immune"));

  cluster.apply(sized_pod("web").spec("nodeName", "a").in_set("ReplicaSet", 1));
  cluster.advance(1min);
  EXPECT_THAT(cluster.event_messages("SuccessfulCreate"), SizeIs(7));
  cluster.apply(sized_pod("hasty")
                    .spec("tolerations", "[{operator: Exists, effect: NoExecute, tolerationSeconds: 0}]")
                    .in_set("ReplicaSet", 1));
  EXPECT_THAT(cluster.event_messages("FailedScheduling"), ElementsAre(HasSubstr("has the taint k:NoExecute")));
}

TEST(Scheduler, ASetThatNamesItsNodeCannotTakeBackWhatIsPreempted) {
  SimulatedCluster cluster{"a"};
  cluster.apply(sized_pod("low", "4").spec("nodeName", "a").in_set("ReplicaSet", 1));
  const std::string victim = cluster.names().front();
  cluster.stops_are_held = true;
  cluster.take_timeline();
  cluster.apply(priority_class("high", 10) + "---\n" + sized_pod("high", "4").priority_class("high").yaml());
  cluster.confirm_stop(victim);
  EXPECT_THAT(cluster.take_timeline(), ElementsAre("stop " + victim, "start high"));
}

TEST(Scheduler, NeverOvercommitsANodeAndLeavesNoPodWaitingThatWouldFit) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random{seed};
    SimulatedCluster cluster;
    const coordinator::Cluster& state = cluster.registry().cluster();
    cluster.apply(priority_class("p0", 0) + "---\n" + priority_class("p1", 1) + "---\n" + priority_class("p2", 2));
    for (int step = 0; step < 30; ++step) {
      const std::string size = std::to_string(1 + random() % 3);
      const std::string priority = "p" + std::to_string(random() % 3);
      cluster.apply(sized_pod(priority + "-" += size, size)
                        .priority_class(priority)
                        .in_set("ReplicaSet", static_cast<int>(random() % 4)));
      std::int64_t most_free = 0;
      for (const char* node : {"a", "b", "c"}) {
        std::int64_t used = 0;
        for (const auto* placed : state.pods_on(node)) used += placed->requests.cpu;
        ASSERT_LE(used, 4000);
        most_free = std::max(most_free, 4000 - used);
      }
      for (const auto* each : state.list<coordinator::Pod>())
        ASSERT_TRUE(!each->node.empty() || each->requests.cpu > most_free);
    }
  }
}

TEST(NodeRights, ANodeLearnsOnlyWhatItsPodsNameAndChangesOnlyItsOwn) {
  SimulatedCluster cluster;
  cluster.apply(secret("mine", "{k: v}") + "---\n" + secret("theirs", "{k: v}"));
  cluster.apply(sized_pod("here").spec("nodeName", "a").with("envFrom", "[{secretRef: {name: mine}}]").yaml());
  cluster.apply(sized_pod("there-a").spec("nodeName", "b").with("envFrom", "[{secretRef: {name: theirs}}]").yaml());
  const std::string uid = cluster.field("pod/there-a", "metadata.uid");
  const json::value failed = from_yaml("{phase: Failed}");
  const auto mirror = [](const std::string& name) {
    return from_yaml(sized_pod(name).with("envFrom", "[{secretRef: {name: theirs}}]").yaml());
  };

  const api::NodeReport report{.status = json::object{},
                               .own_pods = {"1", "2", "3"},
                               .pods = {{uid, failed},
                                        {"1", failed, mirror("there-a")},
                                        {"2", json::object{}, mirror("bait-a")},
                                        {"3", failed, mirror("db-0")}}};
  ASSERT_TRUE(take_report(cluster.writer(), "a", report));

  EXPECT_THAT(cluster.names(), ElementsAre("here", "there-a", "bait-a"));
  EXPECT_EQ(cluster.field("pod/there-a", "status.phase"), "Running");
  const std::string told =
      to_text(to_json(coordinator::AssignmentStream{"a", "", "key"}.next({cluster.registry().cluster(), {}, {}})));
  EXPECT_THAT(told, AllOf(HasSubstr(R"("kind":"Secret")"), Not(HasSubstr("theirs"))));
}

TEST(LargeCluster, ReplicasAreStillKeptApartAndTheOneNodeThatIsWantedIsFound) {
  std::string names;
  for (int number = 0; number < 80; ++number) names.append(" n").append(std::to_string(number));
  SimulatedCluster cluster{names};
  cluster.apply(PodBuilder{"web", {"web"}}.in_set("ReplicaSet", 80));
  EXPECT_THAT(cluster.column("pods", "spec.nodeName"), UnorderedElementsAreArray(words(names)));

  for (const std::string node : {"n5", "n30", "n55", "n79"}) {
    cluster.apply(
        PodBuilder{"needs-" + node, {"web"}}.spec("nodeSelector", "{kubernetes.io/hostname: " + node + "}").yaml());
    const std::string term = "{matchFields: [{key: metadata.name, operator: In, values: [" + node + "]}]}";
    cluster.apply(
        PodBuilder{"likes-" + node, {"web"}}
            .spec("affinity",
                  "{nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: " + term +
                      "}]}}")
            .yaml());
    EXPECT_EQ(cluster.field("pod/needs-" + node, "spec.nodeName"), node);
    EXPECT_EQ(cluster.field("pod/likes-" + node, "spec.nodeName"), node);
  }
}

}  // namespace
}  // namespace podkeeper::testing
