#include <poll.h>

#include "api/node/join_token.h"
#include "base/os/host.h"
#include "base/os/state_file.h"
#include "base/os/unix_socket.h"
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

// For a report from a node, but not from its agent.
constexpr const char* kLetInButOutOfStep = "409";

class Access : public MachineTest {
 protected:
  json::value membership(const std::string& name) {
    return must(read_state_file(node(name).state() / "membership.json"));
  }

  // The flags with which curl is that node.
  std::string as_node(const std::string& name) {
    const json::value stored = membership(name);
    write_text(node(name).path("pem"), JsonView{stored}["key"].string() + JsonView{stored}["certificate"].string());
    return "--cert " + node(name).path("pem").native();
  }

  static std::string status_of(const std::string& flags, const std::string& path) {
    return shell("curl -sk -o /dev/null -w '%{http_code}' " + flags + " https://127.0.0.1:7443" + path + " || true");
  }

  void join_with(const std::string& name, const std::string& token) {
    node(name).launch(node(name).command({"agent", "--manifests", node(name).manifests(), "--join", token}));
  }
  void await_log(const std::string& name, const std::string& part) {
    await(part, [&] { return node(name).agent_log().find(part) != std::string::npos; });
  }
};

TEST_F(Access, TheCoordinatorIsUnprivilegedOnLoopbackAndServesNoStranger) {
  start("a b c");
  EXPECT_THAT(shell("ss -Hltn"), MatchesRegex("LISTEN [0-9 ]+ 127.0.0.1:7443 [^\n]*\n"));
  EXPECT_THAT(must(read_file("/proc/" + std::to_string(cluster->coordinator().pid()) + "/status")),
              AllOf(Not(HasSubstr("Uid:\t0")), HasSubstr("CapPrm:\t0000000000000000")));
  EXPECT_EQ(shell("cd " + node().state().native() + "; find coordinator* -perm /077"), "");
  for (const char* path : {"/api", "/api/v1/secrets", "/podkeeper/v1/nodes/b/assignments"})
    EXPECT_EQ(status_of("", path), "401") << path;
  EXPECT_EQ(status_of("-XPOST", "/podkeeper/v1/token"), "401");
  EXPECT_THAT(node().cli({"token"}).err, HasSubstr("127.0.0.1:7443, which no other machine can reach"));
  EXPECT_EQ(node().cli({"token", "--address", "10.0.0.1:7443"}).err, "");
  EXPECT_EQ(shell("curl -s -w '%{http_code}' http://127.0.0.1:7443/version || true"), "000");
  const std::string forged = node().path("forged");
  shell(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /O=system:masters/CN=admin -keyout " +
      forged + " -out " + forged + ".crt");
  EXPECT_EQ(status_of("--key " + forged + " --cert " + forged + ".crt", "/version"), "000");

  for (const char* path : {"/api/v1/secrets", "/api/v1/nodes/c", "/podkeeper/v1/nodes/c/assignments",
                           "/podkeeper/v1/nodes/c/report", "/podkeeper/v1/kubeconfigs"})
    EXPECT_EQ(status_of(as_node("b") + " -d {}", path), "403") << path;
  EXPECT_EQ(status_of(as_node("b") + " -XPUT -d {}", "/podkeeper/v1/nodes/b/directory"), "403");
  EXPECT_EQ(status_of(as_node("b") + " -d {}", "/podkeeper/v1/nodes/b/report"), kLetInButOutOfStep);
}

TEST_F(Access, ATokenExpiresPinsItsClusterAndTakesNobodysName) {
  start("a");
  const std::string brief = cluster->token({"--ttl", "1s"});
  const WallTime expired = wall_now() + 1s;
  const auto altered = [&](std::string api::JoinToken::* part) {
    api::JoinToken token = must(api::JoinToken::parse(cluster->token()));
    ++(token.*part).front();
    return token.text();
  };
  join_with("b", altered(&api::JoinToken::pin));
  await_log("b", "its certificate is not of this cluster");
  join_with("c", altered(&api::JoinToken::secret));
  await_log("c", "the join token is not one of this cluster's");
  node("d").node_name = "a";
  join_with("d", cluster->token());
  await_log("d", "the cluster has a node named a already");
  await("the token to expire", [&] { return wall_now() > expired; });
  join_with("e", brief);
  await_log("e", "the join token expired");
  EXPECT_THAT(node("f").cli({"agent", "--join", brief.substr(0, 50)}),
              FieldsAre(1, "", HasSubstr("is not a whole join token")));
  EXPECT_EQ(node().output({"get", "nodes", "-o", "name"}), "node/a\n");

  node("e").kill_agent();
  node("e").configure("join: " + cluster->token());
  node("e").start_agent();
  node().await_output({"get", "nodes"}, "e      Ready");
}

TEST_F(Access, AWrongTokenCostsNeitherAMemberNorTheCoordinatorsMachineAnything) {
  start("a b");
  api::JoinToken foreign = must(api::JoinToken::parse(cluster->token()));
  ++foreign.pin.front();
  node("b").kill_agent();
  join_with("b", foreign.text());
  node().kill_agent();
  node().configure("join: " + cluster->token());
  cluster->kill_coordinator();
  cluster->start_coordinator();
  node().start_agent();

  cluster->apply(cluster->pod("one").spec("nodeName", "a").yaml() + "---\n" +
                 cluster->pod("two").spec("nodeName", "b").yaml());
  await_starts(2);
  EXPECT_THAT(node().agent_log(), HasSubstr("from this machine's own coordinator"));
}

TEST_F(Access, ACertificateRenewsItselfAndADeletedNodeIsShutOutAndStopsItsPods) {
  start("a", "nodeCertificateLifetime: 8s\nnodeMonitorGracePeriod: 2s");
  const std::string token = cluster->token();
  join_with("b", token);
  await_log("b", "connected to the coordinator");
  node("b").run_pod(node("b").pod("own"));
  const std::string first = as_node("b");
  await("the first certificate to expire", [&] { return status_of(first, "/version") == "000"; });
  cluster->apply(cluster->pod("web").spec("nodeName", "b").yaml());
  await_starts(1);

  node("b").kill_agent();
  node().await_output({"get", "nodes"}, "NotReady");
  node().output({"delete", "node", "b"});
  join_with("b", token);

  node().await_event("web exit");
  await_log("b", "this node has been deleted from the cluster");
  EXPECT_EQ(node("b").status("own"), "Running");
  EXPECT_EQ(node().output({"get", "nodes,pods", "-o", "name"}), "node/a\n");
}

TEST_F(Access, BodiesHeadersConnectionsAndSlowWatchersHaveLimits) {
  start("a b");
  write_text(node().path("big"), std::string(5U << 20U, ' '));
  EXPECT_EQ(status_of(as_node("b") + " --data-binary @" + node().path("big").native(), "/podkeeper/v1/nodes/b/report"),
            "413");
  EXPECT_EQ(status_of("-d $(seq -s, 5000)", "/podkeeper/v1/nodes/x/join"), "413");
  EXPECT_EQ(status_of("-HBig:$(seq -s, 9000)", "/version"), "431");

  raise_descriptor_limit();
  std::vector<UniqueFd> idlers(2100);
  for (UniqueFd& idler : idlers) idler = must(api::connect_tcp({"127.0.0.1", 7443}, 0));
  const auto is_closed = [](const UniqueFd& socket) {
    pollfd entry{socket.get(), POLLRDHUP, 0};
    return ::poll(&entry, 1, 0) > 0;
  };
  await("the oldest stranger to make way", [&] { return is_closed(idlers.front()); }, 20s);
  EXPECT_EQ(status_of(as_node("b") + " -d {}", "/podkeeper/v1/nodes/b/report"), kLetInButOutOfStep);
  EXPECT_THAT(node("b").agent_log(), Not(HasSubstr("no word")));

  const UniqueFd watcher = must(connect_unix(node().state() / "coordinator.sock"));
  must(write_all(watcher.get(), "the watch", "GET /api/v1/configmaps?watch=true HTTP/1.1\r\n\r\n"));
  int mebibytes = 0;
  for (; mebibytes < 40 && !is_closed(watcher); ++mebibytes) {
    must(api::document_of(cluster->send(
        api::json_request("POST", "/api/v1/namespaces/default/configmaps",
                          {{"metadata", {{"generateName", "m"}}}, {"data", {{"k", std::string(1U << 20U, 'x')}}}}))));
  }
  EXPECT_THAT(mebibytes, AllOf(Ge(16), Le(20)));
}

TEST_F(Access, AWatchResumesFromAListAndIsToldWhenItCannot) {
  start("");
  const auto watch = [&](const std::string& version) {
    return must(cluster->send({.path = "/api/v1/configmaps",
                               .query = {{"watch", "true"},
                                         {"resourceVersion", version},
                                         {"timeoutSeconds", "1"},
                                         {"labelSelector", "!done"}}}))
        .body;
  };
  const std::string version = at_path(cluster->get("/api/v1/configmaps"), "metadata.resourceVersion").string();
  for (const char* more : {"{a: b}", "{a: c}"}) cluster->apply(config_map("m", more));
  must(cluster->send(api::json_request("PATCH", "/api/v1/namespaces/default/configmaps/m",
                                       from_yaml("{metadata: {labels: {done: 'yes'}}}"))));
  EXPECT_THAT(split(watch(version), '\n'),
              ElementsAre(HasSubstr("ADDED"), HasSubstr("MODIFIED"), HasSubstr("DELETED"), ""));

  cluster->kill_coordinator();
  cluster->start_coordinator();
  EXPECT_THAT(watch(version), AllOf(HasSubstr(R"("type":"ERROR")"), HasSubstr(R"("code":410)")));
}

}  // namespace
}  // namespace podkeeper::testing
