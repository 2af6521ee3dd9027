// Kubeconfigs and join tokens: what they allow, and how they end.
#include <list>

#include "tests/cluster/coordinator/auth/team.h"
#include "tests/support/etcd_cluster.h"
#include "tests/support/registry.h"

namespace podkeeper::testing {
namespace {

class Credentials : public TeamTest {
 protected:
  // Each has begun to print.
  std::list<Process> open_sessions(const std::string& user) {
    std::list<Process> sessions;
    for (const auto& [line, first] : {std::pair{"get pods --watch", "web"},
                                      {"logs -f web", "awake"},
                                      {"exec web -- sh -c 'echo inside; exec sleep 1001.5'", "inside"},
                                      {"port-forward web :80", "Forwarding"}})
      await_output(sessions.emplace_back(command("exec kubectl --kubeconfig " + user + " " + line)), first);
    return sessions;
  }
  std::string last_id() {
    const json::value list = must(parse_json(node().output({"credentials", "list", "-o", "json"})));
    return at_path(list, "credentials").items().back()["id"].string();
  }
};

TEST_F(Credentials, AColleagueWithViewReadsNoSecretAndChangesNothing) {
  run_pod(sleeper("web"));
  apply(secret("key", "{word: sesame}"));
  issue("ada", "view");

  EXPECT_THAT(as("ada", "get pods -A").out, HasSubstr("web"));
  EXPECT_EQ(as("ada", "logs web").out, "awake\n");
  EXPECT_THAT(as("ada", "top pods").out, HasSubstr("web"));
  for (const char* line :
       {"get secret key", "exec web -- true", "delete pod web", "port-forward web :80", "get pods --as admin"})
    EXPECT_THAT(as("ada", line), FieldsAre(1, "", HasSubstr(R"(User "ada" cannot)"))) << line;
  EXPECT_THAT(as("ada", "auth whoami").out, ContainsRegex("Username +ada"));
  EXPECT_THAT(as("ada", "auth can-i list pods"), FieldsAre(0, "yes\n", _));
  EXPECT_THAT(as("ada", "auth can-i get secrets"), FieldsAre(1, StartsWith("no"), _));
  EXPECT_THAT(as("ada", "auth can-i --list").out, ContainsRegex("\npods/log .*get list watch"));

  kubectl("create role key-reader --verb get --resource secrets --resource-name key");
  kubectl("create rolebinding ada --role key-reader --user ada");
  EXPECT_EQ(as("ada", "get secret key").code, 0);
  EXPECT_EQ(kubectl("auth can-i get secret/key --as ada"), "yes\n");
}

TEST_F(Credentials, ADeployJobWithEditRunsImagesInItsNamespaceAndNothingOfTheHost) {
  const ImageLayout layout;
  layout.build("1");
  const Registry registry;
  const std::string image = registry.push(layout.source("1"), "app:1");
  node().kill_agent();
  node().configure("insecureRegistries: ['" + registry.address() + "']\nhostImages: {tool: {command: [id]}}");
  node().start_agent();
  kubectl("create namespace shop");
  issue("ci", "edit", {"-n", "shop"});

  EXPECT_THAT(as("ci", "create deployment web --image " + image + " -- sleep 1000"), FieldsAre(0, _, ""));
  EXPECT_EQ(as("ci", "rollout status deploy/web").code, 0);
  EXPECT_EQ(as("ci", "exec deploy/web -- cat /var/run/secrets/kubernetes.io/serviceaccount/namespace").out, "shop");
  EXPECT_THAT(as("ci", "get pods -n default").err, HasSubstr("Forbidden"));
  EXPECT_THAT(as("ci", "run root --image host -- id").err, HasSubstr("it has a program of the host"));
  EXPECT_THAT(as("ci", "run root --image tool:1").err, HasSubstr("the node a serves by hostImages"));
}

TEST_F(Credentials, RevokingAUserEndsTheirSessionsAndNobodyElses) {
  open_namespace();
  run_pod(sleeper("web"));
  issue("ada", "edit");
  issue("bob", "edit");
  std::list<Process> adas = open_sessions("ada");
  Process bobs{command("exec kubectl --kubeconfig bob get configmaps --watch")};
  await_output(bobs, "kube-root-ca.crt");

  EXPECT_THAT(node().output({"credentials", "revoke", "ada"}), EndsWith(" (ada) revoked\n"));

  for (Process& session : adas) session.wait(2s);
  EXPECT_THAT(as("ada", "get pods").err, HasSubstr("You must be logged in"));
  await("her command to end", [&] { return run({"pgrep", "-fx", "sleep 1001.5"}).code != 0; });
  kubectl("create configmap later");
  await_output(bobs, "later");
  EXPECT_THAT(node().output({"credentials", "list"}), AllOf(HasSubstr("bob"), Not(HasSubstr("ada"))));
}

TEST_F(Credentials, ASessionEndsWithItsBindingAndWithItsKubeconfigsLifetime) {
  issue("ada", "view", {"-n", "elsewhere"});
  kubectl("create rolebinding ada --clusterrole view --user ada");
  issue("brief", "view", {"--ttl", "8s"});
  Process bound{command("exec kubectl --kubeconfig ada -n default get configmaps --watch")};
  Process brief{command("exec kubectl --kubeconfig brief get configmaps --watch")};
  for (const Process* watch : {&bound, &brief}) await_output(*watch, "kube-root-ca.crt");

  brief.wait();
  EXPECT_NE(as("brief", "get pods").code, 0);
  EXPECT_FALSE(bound.has_exited());
  kubectl("delete rolebinding ada");
  bound.wait();
}

TEST_F(Credentials, OneKubeconfigOrJoinTokenIsRevokedByItsIdAndStaysSoAfterARestart) {
  const api::Endpoint laptop = endpoint_of(issue("ada", "view"));
  const std::string laptops_id = last_id();
  const api::Endpoint desk = endpoint_of(issue("ada", "view"));
  const std::string token = cluster->token();
  EXPECT_THAT(node().output({"credentials", "list"}), ContainsRegex("\n" + last_id() + " +- +.join token."));

  for (const std::string& id : {laptops_id, last_id()}) node().output({"credentials", "revoke", id});
  cluster->kill_coordinator();
  cluster->start_coordinator();

  EXPECT_EQ(status_at(laptop, {.path = kConfigMaps}), 401);
  EXPECT_EQ(status_at(desk, {.path = kConfigMaps}), 200);
  node("b").launch(node("b").command({"agent", "--join", token}));
  await("the refusal",
        [&] { return node("b").agent_log().find("the join token has been revoked") != std::string::npos; });
}

TEST_F(Credentials, ARequestThatIsUnclearIssuesAndRevokesNothing) {
  const std::string before = node().output({"credentials", "list"});
  for (const auto& [line, complaint] : std::vector<std::pair<Argv, std::string>>{
           {{"kubeconfig", "--user", "ada"}, "--role"},
           {{"kubeconfig", "--role", "view"}, "--user"},
           {{"kubeconfig", "-n", "shop"}, "--role"},
           {{"kubeconfig", "--user", "", "--role", "view"}, "must be one word"},
           {{"kubeconfig", "--user", "ada", "--role", ""}, "must be view, edit"},
           {{"kubeconfig", "--user", "ada", "--role", "viewer"}, "must be view, edit"},
           {{"kubeconfig", "--user", "ada", "--role", "edit", "-n", ""}, "must name a namespace"},
           {{"kubeconfig", "--user", "system:node:a", "--role", "view"}, "a name that podkeeper itself uses"},
           {{"kubeconfig", "--ttl", ""}, "must be a duration"},
           {{"credentials", "revoke", ""}, "no credential has"},
           {{"credentials", "revoke", "nobody"}, "no credential has"}})
    EXPECT_THAT(node().cli(line), FieldsAre(Ne(0), "", HasSubstr(complaint))) << join(line, " ");
  EXPECT_EQ(node().output({"credentials", "list"}), before);
}

using CredentialsOnEtcd = MachineTest;

TEST_F(CredentialsOnEtcd, ARevocationHoldsAtEveryCoordinatorAndEndsARelayedWatch) {
  EtcdCluster lab;
  const std::string kubeconfig = (*lab)["b"].output({"kubeconfig", "--user", "ada", "--role", "view"});
  write_text((*lab)["b"].path("ada"), kubeconfig);
  Process watch{{build_dir() / "kubectl", "--kubeconfig", (*lab)["b"].path("ada"), "--cache-dir",
                 (*lab)["b"].path("cache"), "get", "cm", "--watch"}};
  await("the watch", [&] { return !watch.out().empty(); });
  const auto status_on = [&](const char* machine) {
    return status_at(endpoint_of(kubeconfig, EtcdCluster::address_of(machine) + ":7443"), {.path = kConfigMaps});
  };
  for (const char* machine : EtcdCluster::kMachines) EXPECT_EQ(status_on(machine), 200);

  (*lab)["c"].output({"credentials", "revoke", "ada"});

  for (const char* machine : EtcdCluster::kMachines) EXPECT_EQ(status_on(machine), 401);
  watch.wait();
  lab.coordinator("a").signal(SIGTERM);
  await("another leader", [&] { return has_word("b c", lab.leader("b")); });
  EXPECT_EQ(status_on("b"), 401);
}

}  // namespace
}  // namespace podkeeper::testing
