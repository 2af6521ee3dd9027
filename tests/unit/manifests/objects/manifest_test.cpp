#include <gmock/gmock.h>

#include "manifests/objects/manifest_file.h"
#include "tests/support/pod_builder.h"

namespace podkeeper::manifests {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

testing::PodBuilder pod() { return {"web", {"true"}}; }

std::vector<std::string> findings(const std::string& text) {
  std::vector<std::string> lines;
  for (const Diagnostic& diagnostic : parse_manifests(text).diagnostics) lines.push_back(diagnostic.format("f"));
  return lines;
}

json::value normal_form(const testing::PodBuilder& built) {
  return parse_manifests(built.yaml()).objects.at(0).document;
}

TEST(Manifest, EveryErrorIsReportedOnceWithItsLineAndField) {
  const std::string text = R"(apiVersion: v1
kind: Pod
metadata:
  name: Web
spec:
  restartPolicy: always
  terminationGracePeriodSecond: 5
  containers:
    - name: a
      image: host
      command: [sleep, 5]
      priorityClassName: high
    - name: a
      command: sleep
)";
  EXPECT_THAT(
      findings(text),
      ElementsAre(
          StartsWith("f:4: error: metadata.name: \"Web\" must be lower-case"),
          "f:6: error: spec.restartPolicy: \"always\" must be one of Always, Never, OnFailure; did you mean "
          "\"Always\"?",
          "f:7: error: spec.terminationGracePeriodSecond: unknown field; did you mean "
          "\"terminationGracePeriodSeconds\"?",
          "f:11: error: spec.containers[0].command[1]: must be text, not the number 5; put it in quotes",
          StartsWith(
              "f:12: error: spec.containers[0].priorityClassName: unknown field here; it belongs to the pod's spec"),
          StartsWith("f:13: error: spec.containers[1].image: is required"),
          "f:13: error: spec.containers[1].name: \"a\" is used twice",
          StartsWith("f:14: error: spec.containers[1].command: must be a list")));
  EXPECT_THAT(parse_manifests(text).objects, IsEmpty());
}

TEST(Manifest, EachRuleRefusesWhatItShould) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"# nothing\n", "holds no object"},
           {"- a list", "must be a map"},
           {"apiversion: v1\nkind: Pod", "apiversion: unknown field; did you mean \"apiVersion\"?"},
           {"{apiVersion: batch/v1, kind: Cronjob}", "did you mean \"CronJob\"?"},
           {"{apiVersion: networking.k8s.io/v1, kind: Networkpolicy}", "did you mean \"NetworkPolicy\"?"},
           {"{apiVersion: v1, kind: pod}", "did you mean \"Pod\"?"},
           {"{apiVersion: scheduling.k8s.io/v1beta1, kind: PriorityClass}", "use scheduling.k8s.io/v1"},
           {"{apiVersion: v1, kind: Pod, metadata: {name: a}}", "spec: is required"},
           {"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: []}}", "spec.containers: is required"},
           {pod().yaml() + "---\n" + pod().yaml(), "Pod default/web is already defined on line 1"},
           {pod().metadata("name", "../etc").yaml(), "metadata.name"},
           {pod().metadata("labels", "{app: a b}").yaml(), "metadata.labels.app"},
           {pod().container("../x", {"true"}).yaml(), "containers[1].name"},
           {pod().spec("priority", "4294967296").yaml(), "must be between"},
           {pod().with("env", "[{name: 'A=B'}]").yaml(), "without '='"},
           {pod().with("ports", "[{containerPort: 70000}]").yaml(), "between 1 and 65535"},
           {pod().with("resources", "{limits: {memory: 1GB}}").yaml(), "\"1GB\" is not a quantity"},
           {pod().with("resources", "{limits: {memroy: 1Gi}}").yaml(), "did you mean \"memory\"?"},
           {pod().with("resources", "{limits: {cpu: 1}, requests: {cpu: 1001m}}").yaml(), "more than the limit"},
           {pod().with("lifecycle", "{stopSignal: SIGINTT}").yaml(), "did you mean \"SIGINT\"?"},
           {pod().with("lifecycle", "{preStop: {}}").yaml(), "needs one of exec"},
           {pod().with("lifecycle", "{preStop: {httpGet: {port: '80'}}}").yaml(), "a port number takes no quotes"},
           {pod().pre_stop_sleep(31s).yaml(), "longer than terminationGracePeriodSeconds"},
           {testing::priority_class("high", 1000000001), "at most 1000000000"},
           {testing::priority_class("system-mine", 1), "reserved"}}) {
    EXPECT_THAT(findings(text), ElementsAre(::testing::AllOf(HasSubstr("error: "), HasSubstr(error)))) << text;
  }
}

TEST(Manifest, WhatIsNotActedOnIsNeverPassedOverInSilence) {
  EXPECT_THAT(findings(pod().with("resizePolicy", "[{resourceName: cpu, restartPolicy: NotRequired}]").yaml()),
              ElementsAre(HasSubstr("warning: spec.containers[0].resizePolicy: is not supported, and has no effect")));
  EXPECT_THAT(findings(pod().spec("hostUsers", "false").yaml()),
              ElementsAre(HasSubstr("warning: spec.hostUsers: is not supported, so the pod will not start")));
  EXPECT_THAT(findings("{apiVersion: v1, kind: LimitRange}"),
              ElementsAre("f:1: warning: kind: LimitRange is not supported, and is skipped"));
  EXPECT_THAT(findings(pod()
                           .spec("hostUsers", "true")
                           .spec("securityContext", "{}")
                           .spec("dnsPolicy", "ClusterFirst")
                           .with("tty", "true")
                           .yaml()),
              IsEmpty());
}

TEST(Manifest, SpellingsOfOneMeaningAreEqual) {
  const json::value plain = normal_form(pod().with("resources", "{limits: {cpu: 0.5, memory: 1Gi}}"));
  EXPECT_EQ(plain,
            normal_form(pod()
                            .restart("Always")
                            .grace(30s)
                            .metadata("namespace", "default")
                            .metadata("uid", "x")
                            .with("args", "[]")
                            .with("resources", "{requests: {memory: 1024Mi}, limits: {memory: 1Gi, cpu: 500m}}")));
  EXPECT_NE(plain, normal_form(pod().with("resources", "{limits: {cpu: 0.6, memory: 1Gi}}")));
  EXPECT_EQ(renormalize(plain), plain);
  const std::string exported = pod().yaml() + "status: {containerStatuses: [{name: main, imageID: ''}]}\n";
  EXPECT_EQ(parse_manifests(exported).objects.at(0).document, normal_form(pod()));
}

}  // namespace
}  // namespace podkeeper::manifests
