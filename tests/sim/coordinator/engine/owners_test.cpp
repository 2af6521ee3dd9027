// Owner references and the options of a deletion: nothing goes that was not meant to, and nothing gets stuck.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/simulator/simulated_cluster.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

class Owners : public Test {
 protected:
  void own(const std::string& object, const std::string& api_version, const std::string& kind, const std::string& uid) {
    cluster.patch(object, fmt::format("{{metadata: {{ownerReferences: [{{apiVersion: {}, kind: {}, name: x, uid: '{}', "
                                      "blockOwnerDeletion: true}}]}}}}",
                                      api_version, kind, uid));
  }
  std::string uid(const std::string& object) const { return cluster.field(object, "metadata.uid"); }
  int send(api::Request request, const std::string& target) {
    request.set_target(target);
    const auto answer = serve_operator(cluster.registry(), request);
    cluster.advance(1s);
    return answer ? answer->status : answer.error().code;
  }
  int delete_web(const std::string& query, const std::string& body = "", const char* type = api::kJson) {
    cluster.apply(PodBuilder{"web", {"run"}}.in_set("Deployment", 1));
    return send({.method = "DELETE", .headers = {{"content-type", type}}, .body = body}, kWeb + query);
  }

  const std::string kWeb = "/apis/apps/v1/namespaces/default/deployments/web";
  SimulatedCluster cluster;
};

TEST_F(Owners, OneOfAnotherApiGroupOrOutOfReachHoldsItsDependent) {
  for (const char* name : {"foreign", "ours"}) cluster.apply(config_map(name, "{}"));
  cluster.apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 5}");

  own("cm/foreign", "apps.kruise.io/v1beta1", "StatefulSet", "gone");
  own("cm/ours", "apps/v1beta2", "StatefulSet", "gone");
  own("priorityclass/high", "v1", "ConfigMap", "gone");

  EXPECT_THAT(cluster.names("cm"), ElementsAre("foreign"));
  EXPECT_THAT(cluster.names("priorityclass"), Contains("high"));
}

TEST_F(Owners, EverySpellingOfOrphanSparesTheDependents) {
  using namespace std::string_literals;
  for (const char* query : {"?orphanDependents=True", "?orphanDependents=1", "?propagationPolicy=Orphan"}) {
    EXPECT_EQ(delete_web(query), 200) << query;
    EXPECT_THAT(cluster.names("deploy"), IsEmpty());
  }
  const std::string protobuf = "k8s\0\x0a\x13\x0a\x02v1\x12\x0d"s + "DeleteOptions\x12\x02\x18\x01";
  EXPECT_EQ(delete_web("", protobuf, "application/vnd.kubernetes.protobuf"), 200);

  EXPECT_THAT(cluster.take_timeline(), ElementsAre(StartsWith("start")));
  EXPECT_EQ(delete_web("?orphanDependents=False"), 200);
  EXPECT_THAT(cluster.names("rs"), IsEmpty());
}

TEST_F(Owners, WhatIsNotUnderstoodDeletesAndScalesNothing) {
  for (const char* query :
       {"?orphanDependents=yes", "?orphanDependents", "?propagationPolicy=orphan",
        "?orphanDependents=false&propagationPolicy=Orphan", "?propagation_policy=Orphan", "?dryrun=All"})
    EXPECT_EQ(delete_web(query), 422) << query;
  for (const char* body :
       {R"({"orphan_dependents":true})", R"({"preconditions":{"UID":"1"}})", R"("Orphan")", R"({"preconditions":"1"})"})
    EXPECT_THAT(delete_web("", body), AnyOf(400, 422)) << body;
  for (const char* body : {R"({"spec":{"replica":3}})", R"({"replicas":3})", R"({"spec":3})"})
    EXPECT_EQ(send({.method = "PUT", .body = body}, kWeb + "/scale"), 422) << body;

  EXPECT_THAT(cluster.take_timeline(), ElementsAre(StartsWith("start")));
}

TEST_F(Owners, ADeletionThatIsHeldUpCanStillSpareTheDependents) {
  cluster.apply(PodBuilder{"web", {"run"}}.in_set("ReplicaSet", 1));
  cluster.patch("rs/web", "{metadata: {finalizers: [example.com/hold]}}");
  cluster.remove("rs/web");
  cluster.remove("rs/web", "{propagationPolicy: Orphan}");
  cluster.patch("rs/web", "{metadata: {finalizers: null}}");

  EXPECT_THAT(cluster.names("rs"), IsEmpty());
  EXPECT_THAT(cluster.names("pods"), SizeIs(1));
}

TEST_F(Owners, ACycleOrADependentThatCannotGoHoldsUpNoDeletion) {
  for (const char* name : {"one", "two", "self", "top"}) cluster.apply(config_map(name, "{}"));
  own("cm/one", "v1", "ConfigMap", uid("cm/two"));
  own("cm/two", "v1", "ConfigMap", uid("cm/one"));
  own("cm/self", "v1", "ConfigMap", uid("cm/self"));
  own("ns/kube-system", "v1", "ConfigMap", uid("cm/top"));
  cluster.apply("{apiVersion: v1, kind: Namespace, metadata: {name: team}}");
  for (const char* object : {"node/a", "ns/default"}) own(object, "v1", "Namespace", uid("ns/team"));

  for (const char* object : {"cm/one", "cm/self", "cm/top", "ns/team"})
    cluster.remove(object, "{propagationPolicy: Foreground}");

  EXPECT_THAT(cluster.names("cm"), IsEmpty());
  EXPECT_THAT(cluster.names("ns"), UnorderedElementsAre("default", "kube-system", "kube-node-lease"));
  EXPECT_THAT(cluster.names("nodes"), SizeIs(3));
  EXPECT_THAT(cluster.event_messages("NotCollected"), Contains(HasSubstr("it is built in")));
}

TEST_F(Owners, APodThatOnlyNamesAReplicaSetHoldsUpNoRollout) {
  const auto version = [](int number) {
    return PodBuilder{"web", {"run", std::to_string(number)}}.in_set("Deployment", 1, "{strategy: {type: Recreate}}");
  };
  cluster.apply(version(1));
  cluster.apply(PodBuilder{"helper", {"run"}}.yaml());
  own("pod/helper", "apps/v1", "ReplicaSet", cluster.column("rs", "metadata.uid").at(0));

  cluster.apply(version(2));

  EXPECT_THAT(cluster.column("rs", "status.readyReplicas"), ElementsAre("0", "1"));
}

}  // namespace
}  // namespace podkeeper::testing
