#include <fmt/core.h>

#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

class KubectlApply : public KubectlTest {
 protected:
  void start_cluster() override { start("a"); }

  Finished apply_with(const std::string& flags, const std::string& yaml) {
    write_text(node().path("m.yaml"), yaml);
    return attempt("apply -f m.yaml " + flags);
  }
  std::string managers_of(const std::string& object) {
    return field(object + " --show-managed-fields", ".metadata.managedFields[*].manager");
  }
};

TEST_F(KubectlApply, ConflictsWithAScaleUntilItIsForced) {
  const std::string web = cluster->pod("web").in_set("Deployment", 0);
  EXPECT_EQ(apply_with("--server-side", web).out, "deployment.apps/web serverside-applied\n");
  EXPECT_EQ(attempt("diff --server-side -f m.yaml").code, 0);
  kubectl("scale deploy/web --replicas=1");

  EXPECT_THAT(apply_with("--server-side", web).err,
              HasSubstr(R"(conflict with "kubectl" with subresource "scale" using apps/v1: .spec.replicas)"));
  EXPECT_THAT(attempt("diff --server-side --force-conflicts -f m.yaml").out, HasSubstr("\n+  replicas: 0"));
  EXPECT_EQ(field("deploy/web", ".spec.replicas"), "1");
  kubectl("apply --server-side --force-conflicts -f m.yaml");
  EXPECT_EQ(field("deploy/web", ".spec.replicas"), "0");
}

TEST_F(KubectlApply, MovesFromTheClientsSideAndBack) {
  apply(config_map("c", "{kept: a, dropped: b}"));
  kubectl(R"(patch cm c -p '{"data":{"others":"c"}}')");
  EXPECT_EQ(apply_with("--server-side", config_map("c", "{kept: changed, added: d}")).err, "");
  EXPECT_EQ(field("cm/c", ".data"), R"({"added":"d","kept":"changed","others":"c"})");
  EXPECT_THAT(managers_of("cm/c"), Not(HasSubstr("client-side")));

  apply(config_map("c", "{kept: changed}"));
  EXPECT_EQ(field("cm/c", ".data.added}-{.data.others"), "-c");
}

TEST_F(KubectlApply, PrunesWhatItsFilesNoLongerHave) {
  const auto labelled = [](const std::string& name) {
    return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", labels: {set: ours}}}\n";
  };
  EXPECT_EQ(apply_with("", labelled("a") + labelled("b")).code, 0);
  const Finished pruned = apply_with("--prune -l set=ours", labelled("a"));
  EXPECT_THAT(pruned, FieldsAre(0, HasSubstr("configmap/b pruned"), _));
  EXPECT_EQ(kubectl("get cm -l set=ours -o name"), "configmap/a\n");

  // An ApplySet keeps its own list of kinds, in a Secret that kubectl applies on the server's side.
  for (const std::string& yaml : {config_map("c", "{}") + "\n---\n" + secret("d", "{}"), config_map("c", "{}")}) {
    write_text(node().path("m.yaml"), "---\n" + yaml);
    EXPECT_EQ(run(command("KUBECTL_APPLYSET=true kubectl apply -n default --prune --applyset=set -f m.yaml")).err, "");
  }
  EXPECT_EQ(kubectl("get cm,secrets -l applyset.kubernetes.io/part-of -o name"), "configmap/c\n");
}

TEST_F(KubectlApply, TheKindThatIsListedOnlyForPruningTakesNoObjectAndOwnsNone) {
  const std::string refusal = "podkeeper does not support the kind ReplicationController";
  for (const char* flags : {"", "--server-side"})
    EXPECT_THAT(apply_with(flags, "---\n{apiVersion: v1, kind: ReplicationController, metadata: {name: once}}").err,
                HasSubstr(refusal));

  apply(
      "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, ownerReferences: "
      "[{apiVersion: v1, kind: ReplicationController, name: once, uid: u}]}}");
  EXPECT_EQ(kubectl("get cm/owned -o name"), "configmap/owned\n");
}

TEST_F(KubectlApply, OwnersOutlastARestartAndABackupAndReachNoNode) {
  apply_with("--server-side --field-manager=first", secret("s", "{word: sesame}"));
  apply(cluster->pod("web").with("envFrom", "[{secretRef: {name: s}}]").yaml());
  await_starts(1);
  await("the Secret on the disk", [&] { return !list_directory(node().state() / "assigned").value_or({}).empty(); });
  EXPECT_EQ(run(command("grep -rl managedFields state/assigned state/pods")).out, "");
  EXPECT_THAT(node().output({"get", "secret", "s", "-o", "yaml"}), Not(HasSubstr("managedFields")));

  cluster->kill_coordinator();
  cluster->start_coordinator();
  EXPECT_EQ(managers_of("secret/s"), "first");
  node().output({"backup", node().path("backup")});
  EXPECT_THAT(must(read_file(node().path("backup"))), HasSubstr(R"("manager":"first")"));
}

TEST_F(KubectlApply, SendsProtobufWithItsZeros) {
  kubectl("create deployment idle --image=host --replicas=0 -- sleep 1");
  kubectl("create service nodeport web --tcp=80:http,81:8081");
  kubectl("create ingress web --rule=a.test/*=web:80,tls=key --class=c");
  kubectl("create secret docker-registry pull --docker-username=u --docker-password=p");
  EXPECT_EQ(field("deploy/idle", ".spec.replicas"), "0");
  EXPECT_EQ(field("svc/web", ".spec.ports[*].targetPort"), "http 8081");
  EXPECT_EQ(field("ingress/web", ".spec.rules[0].http.paths[0].backend.service.port.number"), "80");

  // This one reads a whole pod, and sends an edited copy.
  apply(cluster->pod("web").grace(0s).with("securityContext", "{runAsUser: 0, privileged: false}").yaml());
  await_starts(1);
  kubectl("debug web --copy-to=copy --set-image=main=host --profile=general");
  EXPECT_EQ(field("pod/copy", ".spec.terminationGracePeriodSeconds} {..runAsUser} {..privileged"), "0 0 false");
}

class ReleasedObjects : public MachineTest {};

TEST_F(ReleasedObjects, CanBeAppliedToWithoutARollout) {
  cluster.emplace("listen: 127.0.0.1:7443\n");
  shell(fmt::format("tar xzf {} -C {} --strip-components=1 a",
                    (source_dir() / "tests/releases/0.1/state.tar.gz").native(), node().path("").native()));
  cluster->start_coordinator();
  const std::string apps = "/apis/apps/v1/namespaces/default/";
  const auto count_of = [&](const std::string& kind) {
    return at_path(cluster->get(apps + kind), "items").items().size();
  };
  const json::value recorded = must(parse_json(must(read_file(node().path("objects.json")))));
  const auto last_applied = [&](const std::string& kind) {
    const JsonView object = at_path(recorded, "items").item_with("kind", kind);
    return must(parse_json(object["metadata"]["annotations"][manifests::kLastApplied].text()));
  };
  for (const auto& [kind, set] : {std::pair{"Deployment", "deployments/web"}, {"StatefulSet", "statefulsets/db"}}) {
    const json::value before = cluster->get(apps + set);
    write_text(node().path("m.yaml"), to_text(last_applied(kind)));
    node().output({"apply", "-f", node().path("m.yaml")});
    EXPECT_EQ(cluster->get(apps + set).at("spec"), before.at("spec"));
  }

  json::value db = last_applied("StatefulSet");
  object_at(db, "spec")["minReadySeconds"] = 1;
  cluster->apply(to_text(db));
  EXPECT_TRUE(at_path(cluster->get(apps + "statefulsets/db"), "spec.template.spec.securityContext"));
  EXPECT_EQ(count_of("controllerrevisions"), 1U);
  EXPECT_EQ(count_of("replicasets"), 1U);
  EXPECT_FALSE(at_path(cluster->get("/api/v1/namespaces/default/pods/db-0"), "metadata.deletionTimestamp"));

  api::Request other{"PATCH",
                     apps + "deployments/web",
                     {{"fieldManager", "other"}},
                     {{"content-type", "application/apply-patch+yaml"}},
                     "spec: {replicas: 5}"};
  EXPECT_THAT(must(cluster->send(other)).body, HasSubstr(R"(conflict with \"podkeeper\": .spec.replicas)"));
}

}  // namespace
}  // namespace podkeeper::testing
