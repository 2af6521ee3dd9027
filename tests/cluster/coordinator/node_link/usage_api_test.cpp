// `top` by kubectl and by podkeeper, and what else a node says of itself and of its containers.
#include <list>

#include "base/os/host.h"
#include "tests/cluster/coordinator/node_link/streams.h"
#include "tests/support/registry.h"

namespace podkeeper::testing {
namespace {

class Top : public KubectlTest {
 protected:
  void start_cluster() override { start("a b"); }

  // "busy" keeps a processor busy in one container. "idle" holds 64 MiB.
  void run_busy_and_idle() {
    apply(PodBuilder{"busy", {"sh", "-c", "while :; do :; done"}}
              .container("helper", {"sleep", "1000"})
              .grace(1s)
              .metadata("labels", "{load: high}")
              .spec("nodeName", "b")
              .yaml());
    apply(cluster->pod("idle", {"allocate=64"}).spec("nodeName", "a").yaml());
    kubectl("wait --timeout=30s --for=condition=Ready pod/busy pod/idle");
    await_starts(1);
  }
  std::vector<std::string> clients() { return {"kubectl", join(node().command({}), " ")}; }
  Finished top(const std::string& client, const std::string& line) { return run(command(client + " top " + line)); }
  // The leading number of a column, in the row that begins with these words.
  static std::int64_t figure(const std::string& table, const std::string& row, std::size_t column) {
    for (const std::string_view line : split(table, '\n')) {
      if (join(words(line), " ").starts_with(row + " ")) return std::stoll(std::string{words(line).at(column)});
    }
    throw std::runtime_error{"no row " + row + " in " + table};
  }
};

TEST_F(Top, ShowsARateOfProcessorTimeAndTheWorkingSet) {
  run_busy_and_idle();
  apply(PodBuilder{"unplaced", {"true"}}.spec("nodeSelector", "{no: where}").yaml());

  for (const std::string& client : clients()) {
    SCOPED_TRACE(client);
    const std::string pods = top(client, "pods --sort-by memory").out;
    EXPECT_THAT(pods, MatchesRegex("NAME +CPU.cores. +MEMORY.bytes. *\nidle [^\n]*\nbusy [^\n]*\n"));
    EXPECT_THAT(figure(pods, "busy", 1), AllOf(Gt(30), Lt(1100)));
    EXPECT_LT(figure(pods, "idle", 1), 10);
    EXPECT_THAT(figure(pods, "idle", 2), AllOf(Ge(64), Lt(80)));

    const std::string containers = top(client, "pods -A -l load=high --containers").out;
    EXPECT_GT(figure(containers, "default busy main", 3), 30);
    EXPECT_LT(figure(containers, "default busy helper", 3), 10);
    EXPECT_THAT(containers, Not(HasSubstr("idle")));
    EXPECT_THAT(top(client, "pod idle --no-headers").out, MatchesRegex("idle [^\n]*\n"));

    const std::string nodes = top(client, "nodes").out;
    EXPECT_THAT(figure(nodes, "b", 1), AllOf(Gt(30), Lt(processor_count() * 1100)));
    EXPECT_GT(figure(nodes, "b", 2), 0);
    EXPECT_THAT(figure(nodes, "a", 3), AllOf(Gt(64), Lt(memory_figure("MemTotal") >> 20)));
    EXPECT_THAT(top(client, "nodes -l kubernetes.io/hostname=b --no-headers").out, MatchesRegex("b [^\n]*\n"));
    EXPECT_THAT(top(client, "node a --no-headers").out, MatchesRegex("a [^\n]*\n"));
    EXPECT_THAT(top(client, "node z"), FieldsAre(1, "", HasSubstr("\"z\" not found")));
    EXPECT_THAT(top(client, "pod unplaced"), FieldsAre(1, "", HasSubstr("has no running container")));
  }
  for (const char* name : {"a", "b"}) await("no helper", [&] { return call_helpers_of(node(name)).empty(); });
}

TEST_F(Top, ANodeThatHangsOrIsAwayIsNamedAndTheOthersAreShown) {
  run_busy_and_idle();
  node("b").agent().signal(SIGSTOP);

  EXPECT_THAT(top("kubectl", "pods --no-headers"),
              FieldsAre(0, MatchesRegex("idle [^\n]*\n"), HasSubstr("from the node b: it does not answer")));
  // It concerns no pod of that node.
  EXPECT_THAT(top("kubectl", "pods -l '!load' --no-headers"), FieldsAre(0, StartsWith("idle"), ""));

  node("b").kill_agent();
  for (const std::string& client : clients()) {
    EXPECT_THAT(top(client, "nodes"), FieldsAre(0, ContainsRegex("\na +[0-9]+m .*\nb +<unknown>"),
                                                HasSubstr("from the node b: it is not connected")));
    EXPECT_THAT(top(client, "pod busy"), FieldsAre(1, "", HasSubstr("it is not connected")));
  }
}

TEST_F(Top, RequestsThatOverlapShareOneHelperAndBadOnesAreRefused) {
  const std::string group = "/apis/metrics.k8s.io/v1beta1";
  std::list<Process> askers;
  for (int count = 0; count < 8; ++count) askers.emplace_back(node().command({"top", "nodes"}));
  std::size_t most_helpers = 0;
  await("the answers", [&] {
    most_helpers = std::max(most_helpers, call_helpers_of(node("b")).size());
    return std::ranges::all_of(askers, &Process::has_exited);
  });

  // One may be exiting while the next starts.
  EXPECT_THAT(most_helpers, AnyOf(1, 2));
  for (const Process& asker : askers) EXPECT_GT(figure(asker.out(), "b", 3), 0);
  for (const auto& [line, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"get --raw '" + group + "/pods?labelSelector=a==b==c'", "BadRequest"},
           {"get --raw '" + group + "/pods?fieldSelector=spec.colour=red'", "BadRequest"},
           {"get --raw '" + group + "/pods?watch=1'", "only be read"},
           {"delete --raw " + group + "/nodes/a", "only be read"},
           {"get --raw " + group + "/namespaces/default/nodes", "NotFound"},
           {"get --raw " + group + "/secrets", "NotFound"}})
    EXPECT_THAT(attempt(line).err, HasSubstr(complaint)) << line;
}

TEST_F(Top, APodOfANodesDirectoryIsShownWithOrWithoutTheCoordinator) {
  node().run_pod(node().pod("own", {"allocate=32"}));
  await_field("pod/own-a", ".status.phase", "Running");

  EXPECT_GE(figure(kubectl("top pods"), "own-a", 2), 32);
  EXPECT_GE(figure(node().output({"top", "pod", "own"}), "own-a", 2), 32);

  cluster->kill_coordinator();
  EXPECT_GE(figure(node().output({"top", "pods"}), "own-a", 2), 32);
  EXPECT_THAT(node("b").cli({"top", "nodes", "--no-headers"}),
              FieldsAre(0, MatchesRegex("b +[0-9]+m +[0-9]+% +[0-9]+Mi +[0-9]+%\n"), HasSubstr("Only this node")));
  EXPECT_THAT(node("b").cli({"top", "node", "a"}), FieldsAre(1, "", HasSubstr("only this node is known")));
  EXPECT_THAT(node().cli({"top", "services"}), FieldsAre(1, "", HasSubstr("give `nodes` or `pods`")));
}

class Reported : public KubectlTest {
 protected:
  void start_cluster() override { start("a b", "insecureRegistries: ['127.0.0.1:5000']\n"); }
};

TEST_F(Reported, DescribeNodeHasRealValues) {
  apply(cluster->pod("web").with("resources", "{requests: {cpu: 250m}}").spec("nodeName", "b").yaml());
  await_field("pod/web", ".status.phase", "Running");

  const std::string described = join(words(kubectl("describe node b")), " ");

  for (const std::string& part :
       {shell(". /etc/os-release; echo OS Image: $PRETTY_NAME"), shell("echo Kernel Version: $(uname -r)"),
        shell("echo Machine ID: $(cat /etc/machine-id) System UUID:"), "Boot ID: " + boot_id(),
        "Capacity: cpu: " + std::to_string(processor_count()), std::string{"Runtime Version: podkeeper://0."},
        std::string{"HolderIdentity: b"}, std::string{"default web 250m"}, "Hostname: " + host_name()})
    EXPECT_THAT(described, HasSubstr(std::string{trim(part)}));
  EXPECT_THAT(described, Not(HasSubstr("Jan 0001")));
}

TEST_F(Reported, EachRunHasAContainerIdThatNamesItsRuntime) {
  const ImageLayout layout;
  layout.build("1");
  const Registry registry;
  const std::string image = registry.push(layout.source("1"), "app:1");
  apply(cluster->pod("mixed").container("boxed", {"sleep", "1000"}).with("image", "'" + image + "'").yaml());
  kubectl("wait --timeout=30s --for=condition=Ready pod/mixed");
  const auto status = [&](const std::string& path) { return field("pod/mixed", ".status.containerStatuses" + path); };
  const std::string first = status("[0].containerID");

  EXPECT_THAT(first, StartsWith("host://"));
  EXPECT_EQ(status("[0].imageID"), "host://host");
  EXPECT_THAT(status("[1].containerID"), StartsWith("crun://"));
  EXPECT_THAT(status("[1].imageID"), HasSubstr("@sha256:"));

  ::kill(node().await_event("mixed start").pid, SIGUSR2);
  await_field("pod/mixed", ".status.containerStatuses[0].restartCount", "1");
  EXPECT_THAT(status("[0].containerID"), AllOf(StartsWith("host://"), Ne(first)));
  EXPECT_EQ(status("[0].lastState.terminated.containerID"), first);
}

TEST_F(Reported, SternFollowsARolloutAndARestart) {
  const Path program = build_dir() / "clients/stern";
  if (!path_exists(program)) GTEST_SKIP() << "needs stern; see ./dev test";
  const std::string stop = node().path("stop");
  const auto deploy = [&](const std::string& version) {
    const std::string script = "echo " + version + " up; until rm " + stop + " 2>&-; do sleep 0.1; done";
    apply(PodBuilder{"web", {"sh", "-c", script}}.grace(1s).in_set("Deployment", 2));
    kubectl("rollout status deploy/web");
  };
  deploy("old");
  const Process stern{command("exec " + program.native() + " --color never deploy/web")};
  const auto await_lines = [&](const std::string& ending, std::ptrdiff_t count) {
    await(ending + " from stern", [&] {
      const auto has_ending = [&](std::string_view line) { return line.ends_with(ending); };
      return std::ranges::count_if(split(stern.out(), '\n'), has_ending) == count;
    });
  };
  await_lines("old up", 2);

  deploy("new");

  await_lines("new up", 2);
  await("the old pods to go", [&] { return words(kubectl("get pods -o name")).size() == 2; });
  write_text(stop, "");
  await_lines("new up", 3);
  await_lines("old up", 2);
}

}  // namespace
}  // namespace podkeeper::testing
