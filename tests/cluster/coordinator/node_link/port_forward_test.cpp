// Port-forward by kubectl and by podkeeper, to a pod on another node than the coordinator's.
#include <list>

#include "tests/cluster/coordinator/node_link/streams.h"

namespace podkeeper::testing {
namespace {

class PortForward : public NetworkTest {
 protected:
  void SetUp() override {
    if (!path_exists(python_program())) GTEST_SKIP() << kLacksPython;
    NetworkTest::SetUp();
  }

  void start_server(const std::string& name = "server", const std::string& network = "pod") {
    apply(placed(loopback_server(name), "b").metadata("annotations", "{podkeeper/network: " + network + "}").yaml());
    node().await_output({"logs", name}, "listening");
  }
  Argv forward(const std::string& client, const std::string& line) {
    return command("exec " + client + " port-forward " + line);
  }
  // kubectl's two protocols, and ours.
  std::vector<std::string> clients() {
    return {"kubectl", "env KUBECTL_PORT_FORWARD_WEBSOCKETS=false kubectl", join(node().command({}), " ")};
  }
  static std::string python(const std::string& script, const std::string& port) {
    const Finished finished = run({python_program(), "-uc", R"(
import os, socket, sys
from concurrent.futures import ThreadPoolExecutor
def connect(): return socket.create_connection(('127.0.0.1', int(sys.argv[1])), timeout=50)
)" + script,
                                   port});
    return finished.out + finished.err;
  }
  void await_no_helper(Duration timeout = 90s) {
    await("the node's helper to end", [&] { return call_helpers_of(node("b")).empty(); }, timeout);
  }
  static std::int64_t peak_kibibytes(const std::string& pid) {
    return keyed_number(must(read_file("/proc/" + pid + "/status")), "VmHWM:");
  }
};

TEST_F(PortForward, CarriesManyConnectionsAndHalfClosesAndOutlivesAReset) {
  start_server();
  for (const std::string& client : clients()) {
    SCOPED_TRACE(client);
    Process forwarder{forward(client, "server :7000 :7001 :7003")};

    EXPECT_EQ(python(R"(
def is_echoed(peer, size):
    data = os.urandom(size)
    with ThreadPoolExecutor(1) as sender:
        sender.submit(peer.sendall, data)
        return peer.makefile('rb').read(size) == data
sizes = [20_000_000] + [100_000] * 199
with ThreadPoolExecutor(200) as pool: print(sum(pool.map(is_echoed, [connect() for _ in sizes], sizes)))
)",
                     await_local_port(forwarder, 7000)),
              "200\n");
    const UniqueFd doomed = must(connect_to("127.0.0.1", std::stoi(await_local_port(forwarder, 7003)), SOCK_STREAM));
    must(write_all(doomed.get(), "the port", "x"));
    EXPECT_EQ(must(read_all(doomed.get(), "the port")), "");
    EXPECT_EQ(exchange_with(await_local_port(forwarder, 7001), std::string(300'000, 'x')), "300000");

    const std::string descriptors = "/proc/" + call_helpers_of(node("b")).at(0) + "/fd";
    await("the helper to close its connections", [&] { return must(list_directory(descriptors)).size() < 20; });
    forwarder.signal(SIGKILL);
    await_no_helper();
  }
}

TEST_F(PortForward, ASideThatDoesNotReadHoldsTheOtherBackAndAStuckClientIsNoticedWhenItGoes) {
  start_server();
  Process forwarder{forward("kubectl", "server :7002")};
  const std::string flood = await_local_port(forwarder, 7002);
  EXPECT_EQ(python("print(len(connect().makefile('rb').read(50_000_000)))", flood), "50000000\n");
  const UniqueFd unread = must(connect_to("127.0.0.1", std::stoi(flood), SOCK_STREAM));
  std::list<Process> stuck;

  for (const std::string& client : {clients().front(), clients().back()}) {
    EXPECT_EQ(python(R"(
peer = connect()
peer.settimeout(3)
try:
    for _ in range(5000): peer.sendall(bytes(100_000))
except TimeoutError: print('held back')
)",
                     await_local_port(stuck.emplace_back(forward(client, "server :7004")), 7004)),
              "held back\n");
  }

  const auto helpers = call_helpers_of(node("b"));
  ASSERT_THAT(helpers, SizeIs(3));
  for (const std::string& pid : helpers) EXPECT_LT(peak_kibibytes(pid), 40 << 10);
  EXPECT_LT(peak_kibibytes(std::to_string(cluster->coordinator().pid())), 40 << 10);
  forwarder.signal(SIGKILL);
  stuck.clear();
  await_no_helper();
}

TEST_F(PortForward, ReachesOnlyThePodsOwnLoopbackAndSaysWhyNot) {
  start_server("hosted", "host");
  apply(client("empty", "b").yaml());
  apply(placed(PodBuilder{"done", {"true"}}.restart("Never"), "b").yaml());
  await_ready("pod/empty");
  await_field("pod/done", ".status.phase", "Succeeded");

  for (const std::string& each : clients()) {
    SCOPED_TRACE(each);
    Process to_host{forward(each, "hosted :7000")};
    EXPECT_EQ(exchange_with(await_local_port(to_host, 7000), "hello"), "hello");
    Process to_pod{forward(each, "empty :7000")};
    EXPECT_EQ(exchange_with(await_local_port(to_pod, 7000), ""), "");
    await("the reason", [&] { return to_pod.err().find("127.0.0.1:7000: Connection refused") != std::string::npos; });
  }
  EXPECT_THAT(node().cli({"port-forward", "done", ":80"}), FieldsAre(1, "", HasSubstr("has no running container")));
  // Only the node can find this out.
  std::filesystem::remove(node("b").state() / "pods" / field("pod/empty", ".metadata.uid") / "shim.sock");
  for (const std::string& each : clients())
    EXPECT_THAT(run(forward(each, "empty :80")).err, HasSubstr("the node b refuses: the pod is not running")) << each;
}

TEST_F(PortForward, EndsWithThePod) {
  start_server();
  std::list<Process> forwarders;
  std::vector<UniqueFd> connections;
  for (const std::string& client : clients()) {
    const std::string port = await_local_port(forwarders.emplace_back(forward(client, "server :7000")), 7000);
    const UniqueFd& open = connections.emplace_back(must(connect_to("127.0.0.1", std::stoi(port), SOCK_STREAM)));
    must(write_all(open.get(), "the port", "x"));
    char echo = 0;
    ASSERT_EQ(::read(open.get(), &echo, 1), 1);
  }

  kubectl("delete pod server");

  for (const UniqueFd& open : connections) EXPECT_EQ(must(read_all(open.get(), "the port")), "");
  for (Process& forwarder : forwarders) {
    EXPECT_EQ(forwarder.wait(), 1);
    EXPECT_THAT(forwarder.err(), AnyOf(HasSubstr("lost connection to pod"), HasSubstr("the pod has ended")));
  }
  // Nothing is under way, so no helper waits out its 10 s.
  await_no_helper(8s);
}

TEST_F(PortForward, FollowsAServiceOrADeploymentToAPodAndItsPort) {
  apply_all({loopback_server("app").spec("nodeName", "b").in_set("Deployment", 1),
             service("app", "ports: [{name: front, port: 8080, targetPort: echo}]")});
  node().await_output({"logs", "deploy/app"}, "listening");

  for (const std::string& client : {clients().front(), clients().back()}) {
    for (const char* line : {"svc/app :8080", "svc/app :front", "deploy/app :echo"}) {
      Process forwarder{forward(client, line)};
      EXPECT_EQ(exchange_with(await_local_port(forwarder, 7000), "hello"), "hello") << client << ' ' << line;
    }
  }
  Process same_port{forward(clients().back(), "svc/app front")};
  EXPECT_EQ(await_local_port(same_port, 7000), "8080");
  EXPECT_THAT(node().cli({"port-forward", "svc/app", "7000"}).err, HasSubstr("the Service has no TCP port \"7000\""));
}

TEST_F(PortForward, PsqlReachesPostgreSql) {
  if (!path_exists(build_dir() / "clients/postgres")) GTEST_SKIP() << "needs PostgreSQL; see ./dev test";
  const Path programs = std::filesystem::canonical(build_dir() / "clients/postgres").parent_path();
  const std::string prefix = programs.parent_path();
  // PostgreSQL refuses to run as root. If its folder is in one that only root may enter, an empty volume covers that.
  Path closed = "/run/unused";
  for (Path above = programs.parent_path().parent_path(); above != "/"; above = above.parent_path()) {
    if ((status(above).permissions() & std::filesystem::perms::others_exec) == std::filesystem::perms::none)
      closed = above;
  }
  const std::string script =
      "cd " + prefix +
      "/bin; ./initdb -N -U app -A trust /run/data/db; exec ./postgres -D /run/data/db -h 127.0.0.1 -k ''";
  apply(placed(PodBuilder{"db", {"sh", "-ec", script}}, "b")
            .with("image", "busybox")
            .with("securityContext", "{runAsUser: 65534}")
            .with("volumeMounts", fmt::format("[{{name: data, mountPath: /run/data}}, {{name: cover, mountPath: {}}}, "
                                              "{{name: programs, mountPath: {}}}]",
                                              closed.native(), prefix))
            .spec("volumes",
                  "[{name: data, emptyDir: {}}, {name: cover, emptyDir: {}}, {name: programs, hostPath: {path: " +
                      prefix + "}}]")
            .yaml());
  node().await_output({"logs", "db"}, "ready to accept connections");
  Process forwarder{forward("kubectl", "db :5432")};
  const auto psql = [&](const std::string& sql) {
    return shell(fmt::format("{}/psql -h 127.0.0.1 -p {} -U app -qAtc '{}' postgres", programs.native(),
                             await_local_port(forwarder, 5432), sql));
  };

  psql("create table numbers as select generate_series(1, 200000) as n");

  EXPECT_EQ(psql("select sum(n) from numbers"), "20000100000\n");
  EXPECT_TRUE(psql("copy numbers to stdout") == shell("seq 200000"));
  EXPECT_EQ(forwarder.err(), "");
}

}  // namespace
}  // namespace podkeeper::testing
