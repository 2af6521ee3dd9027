#include <gmock/gmock.h>

#include "api/kube/paths.h"
#include "coordinator/engine/apply.h"
#include "manifests/validation/pod_defaults.h"
#include "tests/simulator/simulated_cluster.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class FieldOwnership : public Test {
 protected:
  // `target` is like "deploy/web", and `rest` is a subresource and a query.
  api::Response send(const std::string& type, const std::string& target, const std::string& rest,
                     const std::string& yaml) {
    api::Request request{"PATCH", "", {}, {{"content-type", "application/" + type}}, to_text(from_yaml(yaml))};
    request.set_target(api::object_path(key_of(target)) + rest);
    const auto answer = serve_operator(cluster.registry(), request);
    cluster.look_at_everything();
    return answer ? *answer : answer.error().response();
  }
  api::Response apply_as(const std::string& manager, const std::string& target, const std::string& yaml) {
    return send("apply-patch+yaml", target, "?fieldManager=" + manager, yaml);
  }
  const coordinator::StoredObject& stored(const std::string& target) {
    return *cluster.registry().cluster().find(key_of(target));
  }
  std::string message_of(const api::Response& response) {
    const json::value status = must(parse_json(response.body));
    return at_path(status, "message").string();
  }
  std::string variables() {
    std::vector<std::string> names;
    for (const JsonView variable : at_path(stored("deploy/web").spec(), "template.spec.containers.0.env").items())
      names.push_back(variable["name"].string() + "=" + variable["value"].string());
    return join(names, " ");
  }

  // Makes every object what a release without owners and without a pod's defaults would have stored.
  void forget_as_the_last_release() {
    for (const auto objects = cluster.registry().cluster().all(); const auto& [key, object] : objects) {
      json::value document = object->document;
      if (object->kind.has_replicas) manifests::remove_pod_defaults(document.at("spec").at("template").at("spec"));
      if (object->kind.is_pod()) manifests::remove_pod_defaults(document.at("spec"));
      cluster.registry().load(std::move(document), cluster.registry().revision());
    }
    cluster.look_at_everything();
    cluster.take_timeline();
  }

  static PodBuilder web(const std::string& variables) { return PodBuilder{"web", {"serve"}}.with("env", variables); }

  SimulatedCluster cluster;
};

TEST_F(FieldOwnership, AnUnchangedApplyWritesNothing) {
  EXPECT_EQ(apply_as("a", "cm/c", "{data: {k: v}}").status, 201);
  const std::string before = stored("cm/c").whole_text();
  cluster.advance(1min);
  EXPECT_EQ(apply_as("a", "cm/c", "{data: {k: v}}").status, 200);
  EXPECT_EQ(stored("cm/c").whole_text(), before);
  EXPECT_EQ(must(parse_json(before)), stored("cm/c").whole());
}

TEST_F(FieldOwnership, WhatControllersAndNodesWroteIsNotOverwrittenUnawares) {
  apply_as("a", "deploy/web", web("[]").in_set("Deployment", 1));
  EXPECT_THAT(
      message_of(apply_as("b", "deploy/web", "{metadata: {annotations: {deployment.kubernetes.io/revision: '7'}}}")),
      HasSubstr(R"(conflict with "podkeeper-coordinator" using apps/v1)"));
  EXPECT_THAT(message_of(apply_as("b", "rs/" + cluster.names("rs").at(0), "{spec: {replicas: 7}}")),
              HasSubstr(R"(conflict with "before-first-apply" using apps/v1: .spec.replicas)"));

  apply_as("a", "pod/bare", PodBuilder{"bare", {"serve"}}.yaml());
  EXPECT_THAT(message_of(send("apply-patch+yaml", "pod/bare", "/status?fieldManager=b", "{status: {phase: Failed}}")),
              HasSubstr(R"(conflict with "podkeeper-agent" with subresource "status" using v1: .status.phase)"));
  const std::string gate = "{status: {conditions: [{type: example.com/gate, status: 'True'}]}}";
  EXPECT_EQ(send("apply-patch+yaml", "pod/bare", "/status?fieldManager=b", gate).status, 200);
  EXPECT_TRUE(stored("pod/bare").condition("example.com/gate").is_true());
  EXPECT_EQ(send("apply-patch+yaml", "pod/bare", "/status?fieldManager=b", "{}").status, 200);
  EXPECT_FALSE(stored("pod/bare").condition("example.com/gate"));
  EXPECT_TRUE(stored("pod/bare").condition("Ready").is_true());
}

TEST_F(FieldOwnership, ASetsPodsCarryNoOwners) {
  cluster.apply(web("[]").in_set("ReplicaSet", 1));
  EXPECT_EQ(stored("pod/" + cluster.names().at(0)).managed_fields, "");
  EXPECT_THAT(stored("rs/web").managed_fields, HasSubstr(R"("manager":"podkeeper","operation":"Apply")"));
}

TEST_F(FieldOwnership, AScaleCanBeApplied) {
  cluster.apply(web("[]").in_set("ReplicaSet", 1));
  const std::string scale = "{apiVersion: autoscaling/v1, kind: Scale, spec: {replicas: 2}}";
  EXPECT_EQ(send("apply-patch+yaml", "rs/web", "/scale?fieldManager=s", scale).status, 409);
  EXPECT_EQ(send("apply-patch+yaml", "rs/web", "/scale?fieldManager=s&force=true", scale).status, 200);
  EXPECT_THAT(cluster.names(), SizeIs(2));
}

TEST_F(FieldOwnership, NeitherOwnersNorErrorsHoldASecretsValues) {
  apply_as("a", "secret/s", "{data: {k: c2VzYW1l}, stringData: {l: sesame}}");
  for (const char* yaml :
       {"{data: {k: c2VzYW1m}}", "{stringData: {l: sesamf}}", "{data: sesame}", "{data: {sesame: }, x: }"}) {
    const api::Response refusal = apply_as("b", "secret/s", yaml);
    EXPECT_GE(refusal.status, 400) << yaml;
    EXPECT_THAT(refusal.body + stored("secret/s").managed_fields, Not(ContainsRegex("sesam|c2VzYW"))) << yaml;
  }
}

TEST_F(FieldOwnership, BadRequestsNameTheirFault) {
  apply_as("a", "cm/c", "{data: {k: v}}");
  EXPECT_THAT(message_of(apply_as("a", "deploy/web", web("[{name: A}, {name: A}]").in_set("Deployment", 1))),
              HasSubstr(R"(env[name="A"]: is in its list twice)"));
  EXPECT_THAT(message_of(apply_as("a", "cm/c", "{dta: {k: v}}")), HasSubstr(R"(did you mean "data"?)"));
  EXPECT_THAT(message_of(apply_as("a", "cm/c", "{metadata: {managedFields: []}}")), HasSubstr("must be left out"));
  EXPECT_THAT(message_of(apply_as("a", "cm/gone", "{metadata: {uid: u}}")), HasSubstr("it has been deleted"));
  EXPECT_THAT(message_of(apply_as(std::string(129, 'a'), "cm/c", "{}")), HasSubstr("at most 128"));
  EXPECT_THAT(
      message_of(send("merge-patch+json", "cm/c", "",
                      "{metadata: {managedFields: [{operation: Apply, fieldsType: FieldsV1, fieldsV1: {x: {}}}]}}")),
      HasSubstr("metadata.managedFields: entry 0: fieldsV1: a key must be"));
  EXPECT_EQ(cluster.field("cm/c", "data.k"), "v");
}

TEST_F(FieldOwnership, OwnersCanBeClearedAndOldUpdatersAreMerged) {
  apply_as("a", "cm/c", "{data: {k: v}}");
  for (int number = 0; number < 12; ++number) {
    const std::string name = "m" + std::to_string(number);
    send("merge-patch+json", "cm/c", "?fieldManager=" + name, "{data: {" + name + ": v}}");
    cluster.advance(1s);
  }
  EXPECT_THAT(at_path(stored("cm/c").whole(), "metadata.managedFields").items(), SizeIs(11));
  EXPECT_THAT(message_of(apply_as("b", "cm/c", "{data: {m0: w}}")), HasSubstr("ancient-changes"));

  send("merge-patch+json", "cm/c", "", "{metadata: {managedFields: [{}]}}");
  EXPECT_EQ(stored("cm/c").managed_fields, "");
  EXPECT_THAT(message_of(apply_as("a", "cm/c", "{data: {k: w}}")), HasSubstr("before-first-apply"));
}

TEST_F(FieldOwnership, AManifestForcesItsOwnFieldsAndKeepsWhatOthersAdded) {
  cluster.apply(web("[{name: A, value: a}, {name: B, value: b}]").in_set("Deployment", 1));
  send(
      "strategic-merge-patch+json", "deploy/web", "",
      "{spec: {template: {spec: {containers: [{name: main, env: [{name: A, value: theirs}, {name: C, value: c}]}]}}}}");
  cluster.apply(web("[{name: A, value: a}]").in_set("Deployment", 1));
  EXPECT_EQ(variables(), "A=a C=c");

  cluster.apply(web("[{name: A, value: a}, {name: A, value: again}]").in_set("Deployment", 1));
  EXPECT_EQ(variables(), "A=a A=again C=c");
  cluster.apply(web("[{name: A, value: once}]").in_set("Deployment", 1));
  EXPECT_EQ(variables(), "A=once C=c");
}

TEST_F(FieldOwnership, AManifestsPullPolicyFollowsItsImageUnlessSomebodyChoseIt) {
  for (const auto& [image, policy] : {std::pair{"web", "Always"}, {"'web:1'", "IfNotPresent"}}) {
    cluster.apply(web("[]").with("image", image).in_set("Deployment", 0));
    EXPECT_EQ(cluster.field("deploy/web", "spec.template.spec.containers.0.imagePullPolicy"), policy);
  }

  send("strategic-merge-patch+json", "deploy/web", "",
       "{spec: {template: {spec: {containers: [{name: main, imagePullPolicy: Never}]}}}}");
  cluster.apply(web("[]").with("image", "'web:2'").in_set("Deployment", 0));
  EXPECT_EQ(cluster.field("deploy/web", "spec.template.spec.containers.0.imagePullPolicy"), "Never");
}

TEST_F(FieldOwnership, AManifestOwnsWhatItAppliedBeforeTheUpgrade) {
  const std::string manifest = web("[{name: A, value: a}, {name: B, value: b}]")
                                   .with("livenessProbe", "{exec: {command: [probe]}}")
                                   .in_set("Deployment", 1);
  cluster.apply(manifest);
  cluster.writer().annotate(stored("deploy/web"), manifests::kLastApplied, json::value(to_text(from_yaml(manifest))));
  send("strategic-merge-patch+json", "deploy/web", "",
       "{spec: {template: {spec: {containers: [{name: main, env: [{name: C, value: c}]}]}}}}");
  forget_as_the_last_release();
  convert_last_applied(cluster.writer());
  EXPECT_FALSE(stored("deploy/web").annotation(manifests::kLastApplied));

  cluster.apply(web("[{name: A, value: a}]").in_set("Deployment", 1));
  EXPECT_EQ(variables(), "C=c A=a");
  EXPECT_EQ(cluster.field("deploy/web", "spec.template.spec.containers.0.livenessProbe"), "");
}

TEST_F(FieldOwnership, AManifestTakesOverWhatKubectlAppliedBeforeItButNotSince) {
  const auto apply_by_kubectl = [&](const std::string& data) {
    json::value map = from_yaml(config_map("m", data));
    const std::string record = to_text(map) + "\n";
    object_at(object_at(map, "metadata"), "annotations")[manifests::kLastApplied] = record;
    cluster.request("POST", "cm", map);
    send("merge-patch+json", "cm/m", "?fieldManager=kubectl-client-side-apply", to_text(map));
  };
  apply_by_kubectl("{a: b, dropped: c}");
  cluster.writer().put_with_owners({stored("cm/m").document});
  cluster.apply(config_map("m", "{a: b}"));
  EXPECT_EQ(cluster.field("cm/m", "data"), R"({"a":"b"})");
  EXPECT_FALSE(stored("cm/m").annotation(manifests::kLastApplied));

  apply_by_kubectl("{a: b, theirs: c}");
  cluster.apply(config_map("m", "{a: b}"));
  EXPECT_EQ(cluster.field("cm/m", "data.theirs"), "c");
}

TEST_F(FieldOwnership, AManifestsFieldDisplacesTheAlternativeThatAnotherHasSet) {
  const auto manifest = [](const std::string& source) {
    return PodBuilder{"web", {"serve"}}
        .with("env", "[{name: A, value: a}]")
        .with("livenessProbe", "{exec: {command: [probe]}}")
        .spec("volumes", "[{name: v, " + source + "}]")
        .in_set("Deployment", 1);
  };
  cluster.apply(manifest(""));
  EXPECT_EQ(
      send("strategic-merge-patch+json", "deploy/web", "?fieldManager=other", R"({spec: {template: {spec: {containers: [
    {name: main, livenessProbe: {exec: null, tcpSocket: {port: 80}},
     env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}}})")
          .status,
      200);

  cluster.apply(manifest("secret: {secretName: key}"));

  EXPECT_EQ(variables(), "A=a");
  EXPECT_EQ(cluster.field("deploy/web", "spec.template.spec.containers.0.livenessProbe.tcpSocket"), "");
  EXPECT_EQ(cluster.field("deploy/web", "spec.template.spec.volumes.0.emptyDir"), "");
}

TEST_F(FieldOwnership, NewDefaultsReplaceNoPod) {
  const std::string deployment = web("[]").in_set("Deployment", 2);
  const std::string bare = PodBuilder{"bare", {"serve"}}.yaml();
  cluster.apply(deployment);
  cluster.apply(PodBuilder{"db", {"serve"}}.in_set("StatefulSet", 1, with_claim("local")));
  cluster.apply(bare);
  forget_as_the_last_release();

  for (const std::string& manifest : {deployment, bare})
    EXPECT_EQ(apply_manifest(cluster.writer(), manifests::parse_manifests(manifest).objects.at(0).document)->outcome,
              "unchanged");
  cluster.patch("pod/bare", "{metadata: {labels: {a: b}}}");
  EXPECT_EQ(cluster.field("pod/bare", "spec.securityContext"), "");
  for (const char* set : {"deploy/web", "sts/db"}) {
    cluster.patch(set, "{spec: {revisionHistoryLimit: 3}}");
    EXPECT_EQ(cluster.field(set, "spec.template.spec.securityContext"), "{}");
  }
  EXPECT_THAT(cluster.take_timeline(), IsEmpty());
  EXPECT_THAT(cluster.names("rs"), SizeIs(1));
}

// The last release told two templates apart if only one spelt out a default.
TEST_F(FieldOwnership, OfTwoSetsThatNowHaveOneTemplateTheLatestStaysInUse) {
  for (const char* name : {"web-0", "web-z"}) {
    cluster.apply(web("[]").in_set("Deployment", 1));
    const std::string current = cluster.names("rs").at(0);
    cluster.patch("rs/" + current, "{metadata: {annotations: {deployment.kubernetes.io/revision: '2'}}}");
    json::value earlier = stored("rs/" + current).document;
    object_at(earlier, "metadata")["name"] = name;
    object_at(earlier, "metadata").erase("uid");
    object_at(earlier, "spec")["replicas"] = 0;
    coordinator::annotations_in(earlier)["deployment.kubernetes.io/revision"] = "1";
    cluster.take_timeline();
    cluster.writer().put(std::move(earlier));
    cluster.look_at_everything();
    EXPECT_THAT(cluster.take_timeline(), IsEmpty()) << name;
  }
}

}  // namespace
}  // namespace podkeeper::testing
