// What a manifest, its ConfigMaps and the settings make of one container.
#include <gmock/gmock.h>

#include "agent/requests/shim_requests.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

class Container : public ::testing::Test {
 protected:
  void declare(const std::string& yaml) {
    for (const manifests::Object& object : manifests::parse_manifests(yaml).objects)
      config.set(object.key(), object.document);
  }

  agent::Pod pod_of(const std::string& yaml) const {
    return {{.uid = "1234", .manifest = manifests::parse_manifests(yaml).objects.at(0)}, node.settings.host_images};
  }

  runtime::StartRequest request(const std::string& yaml, std::size_t index = 0) const {
    return std::get<runtime::StartRequest>(start_request(pod_of(yaml), index, {node, config, {}}));
  }

  std::string refusal(const PodBuilder& pod) const {
    return std::get<agent::WaitReason>(start_request(pod_of(pod.yaml()), 0, {node, config, {}})).message;
  }

  static PodBuilder app() { return {"app", {"run"}}; }

  agent::ConfigStore config;
  agent::NodeFacts node{.name = "n1", .address = "192.0.2.1", .capacity = {2000, (1000 + 100) << 20, 0}};
};

TEST_F(Container, VariablesComeInOrderAndOnlyLiteralsAreExpanded) {
  declare(
      config_map("first", "{A: one, B: one, RAW: $(A)}") + "binaryData: {BINARY: AAEC}\n---\n" +
      "{apiVersion: v1, kind: Secret, metadata: {name: second}, data: {B: dHdv, C: bG9zdA==}, stringData: {C: three}}");

  const auto built =
      request(app()
                  .with("args", "[$(LATE), $(PATH)]")
                  .with("envFrom",
                        "[{configMapRef: {name: first}}, {secretRef: {name: second}}, "
                        "{prefix: X_, secretRef: {name: second}}, {secretRef: {name: absent, optional: true}}]")
                  .with("env",
                        "[{name: A, value: $(A)-$(B)-$(LATE)}, {name: LATE, value: late}, "
                        "{name: B, valueFrom: {configMapKeyRef: {name: first, key: absent, optional: true}}}, "
                        "{name: D, valueFrom: {secretKeyRef: {name: second, key: C}}}]")
                  .yaml());

  EXPECT_THAT(built.environment, ElementsAre("A=one-two-$(LATE)", "B=two", "C=three", "D=three", "HOSTNAME=",
                                             "LATE=late", HasSubstr("PATH=/"), "RAW=$(A)", "X_B=two", "X_C=three"));
  EXPECT_THAT(built.argv, ElementsAre("run", "late", "$(PATH)"));
}

TEST_F(Container, AMissingObjectOrKeyIsNamed) {
  declare(config_map("settings", "{colour: teal}"));
  EXPECT_EQ(refusal(app().with("envFrom", "[{configMapRef: {name: setting}}]")),
            "configmap \"setting\" not found; did you mean \"settings\"?");
  EXPECT_EQ(refusal(app().with("env", "[{name: A, valueFrom: {configMapKeyRef: {name: settings, key: color}}}]")),
            "couldn't find key color in ConfigMap default/settings; did you mean \"colour\"?");
  EXPECT_EQ(refusal(app().metadata("namespace", "other").with("envFrom", "[{configMapRef: {name: settings}}]")),
            "configmap \"settings\" not found");
}

TEST_F(Container, ASmallManifestCannotDescribeGigabytes) {
  const std::string big(100'000, 'x');
  declare(config_map("big", "{A: " + big + "}"));
  std::string variables;
  std::string words;
  std::string files;
  for (int number = 0; number < 1000; ++number) {
    variables += "{name: V" + std::to_string(number) + ", value: $(A)},";
    words += "$(A),";
    files += "{key: A, path: f" + std::to_string(number) + "},";
  }
  const PodBuilder pod = app().with("envFrom", "[{configMapRef: {name: big}}]");

  EXPECT_THAT(refusal(PodBuilder{pod}.with("env", "[" + variables + "]")), HasSubstr("limit of 2 MiB"));
  EXPECT_THAT(refusal(PodBuilder{pod}.with("args", "[" + words + "]")), HasSubstr("limit of 2 MiB"));
  EXPECT_THAT(refusal(app()
                          .with("volumeMounts", "[{name: v, mountPath: /v}]")
                          .spec("volumes", "[{name: v, configMap: {name: big, items: [" + files + "]}}]")),
              HasSubstr("limit of 64 MiB"));
}

TEST_F(Container, TheDownwardApiRoundsUpAndReadsNoLimitAsTheNodes) {
  std::string variables;
  const auto add = [&](const std::string& name, const std::string& source) {
    variables += "{name: " + name + ", valueFrom: " + source + "}, ";
  };
  for (const std::string field :
       {"metadata.name", "metadata.uid", "spec.nodeName", "spec.serviceAccountName", "status.podIPs"})
    add(field, "{fieldRef: {fieldPath: " + field + "}}");
  add("LABEL", "{fieldRef: {fieldPath: \"metadata.labels['a.b/c']\"}}");
  add("CORES", "{resourceFieldRef: {resource: requests.cpu}}");
  add("MILLIS", "{resourceFieldRef: {resource: limits.cpu, divisor: 1m}}");
  add("MEBIBYTES", "{resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}");

  const auto built = request(app()
                                 .metadata("labels", "{a.b/c: d}")
                                 .with("resources", "{requests: {cpu: 250m}}")
                                 .with("env", "[" + variables + "]")
                                 .yaml());

  EXPECT_THAT(built.environment, IsSupersetOf({"metadata.name=app-n1", "metadata.uid=1234", "spec.nodeName=n1",
                                               "spec.serviceAccountName=default", "status.podIPs=192.0.2.1", "LABEL=d",
                                               "CORES=1", "MILLIS=2000", "MEBIBYTES=1000"}));
}

TEST_F(Container, AHostImageIsFoundByItsMostExactNameAndActsAsAnEntrypoint) {
  node.settings = agent::parse_settings(R"(hostImages:
    tool: {command: [any], args: [usual]}
    tool:latest: {command: [latest]}
    docker.io/library/tool:2: {command: [two]}
    tool@sha256:ab: {command: [pinned]}
    registry.example:5000/tool: {command: [private]})")
                      .settings;
  const auto argv = [&](const std::string& image, const std::string& rest = "") {
    return join(request("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: '" +
                        image + "', " + rest + "}]}}")
                    .argv,
                " ");
  };

  EXPECT_EQ(argv("tool:1"), "any usual");
  EXPECT_EQ(argv("tool:1", "args: [own]"), "any own");
  EXPECT_EQ(argv("tool:1", "command: [own]"), "own");
  EXPECT_EQ(argv("library/tool"), "latest");
  EXPECT_EQ(argv("tool:2"), "two");
  EXPECT_EQ(argv("tool:2@sha256:ab"), "pinned");
  EXPECT_EQ(argv("tool@sha256:cd"), "any usual");
  EXPECT_EQ(argv("registry.example:5000/tool:9"), "private");
  EXPECT_FALSE(node.settings.host_images.serves("someone/tool:1"));
}

TEST_F(Container, TheOomScoreFollowsTheQosClass) {
  const auto score = [&](const PodBuilder& pod) { return request(pod.yaml()).privileges.oom_score_adj; };
  const std::string fixed = "{limits: {cpu: 1, memory: 110Mi}}";
  EXPECT_EQ(score(app()), 1000);
  EXPECT_EQ(score(app().priority_class("system-node-critical")), -997);
  EXPECT_EQ(score(app().with("resources", fixed)), -997);
  EXPECT_EQ(score(app().with("resources", "{requests: {memory: 550Mi}}")), 500);
  EXPECT_EQ(score(app().with("resources", "{requests: {cpu: 1}}")), 999);
  EXPECT_EQ(score(app().with("resources", "{requests: {memory: 1Ei}}")), 3);
  EXPECT_EQ(score(app().with("resources", fixed).init("first", {"run"})), 999);
  EXPECT_EQ(score(app().with("resources", fixed).sidecar("first", {"run"})), 900);
}

TEST_F(Container, APodRequestsWhatItsBusiestMomentNeeds) {
  const auto cpu = [](const char* amount) { return std::string{"{requests: {cpu: "} + amount + "}}"; };
  PodBuilder pod = app().with("resources", cpu("100m")).init("a", {"run"}).with("resources", cpu("500m"));
  EXPECT_EQ(pod_of(pod.sidecar("b", {"run"}).with("resources", cpu("200m")).yaml()).spec.requests.cpu, 500);
  EXPECT_EQ(pod_of(pod.init("c", {"run"}).with("resources", cpu("400m")).yaml()).spec.requests.cpu, 600);
}

TEST(NodeSettings, MistakesNameTheirField) {
  for (const auto& [text, field] :
       std::map<std::string, std::string>{{"evictionHard: {memory.available: lots}", "memory.available"},
                                          {"evictionHard: {nodefs.available: 120%}", "nodefs.available"},
                                          {"evictionHard: {memory.availible: 1Gi}", "memory.availible"},
                                          {"evictionSoft: {memory.available: 1Gi}", "evictionSoft"},
                                          {"systemReserved: {memory: -1Gi}", "systemReserved.memory"},
                                          {"hostImages: {host: {}}", "hostImages.host"},
                                          {"hostImages: {a: {}, docker.io/a: {}}", "docker.io/a"},
                                          {"hostImages: {a: {user: -1}}", "user"},
                                          {"hostImages: {a: {user: '1:1'}}", "user"},
                                          {"hostImages: {a: {command: run}}", "command"},
                                          {"clusterCIDR: 10.244.0.1/16", "clusterCIDR"},
                                          {"clusterCIDR: 127.0.0.0/16", "clusterCIDR"},
                                          {"clusterCIDR: 'fd00::/64'", "clusterCIDR"},
                                          {"clusterCIDR: 10.0.0.0/8", "clusterCIDR"},
                                          {"serviceClusterIPRange: 10.244.8.0/24", "serviceClusterIPRange"},
                                          {"nodeCIDRMaskSize: 15", "nodeCIDRMaskSize"},
                                          {"clusterDomain: 'a b'", "clusterDomain"},
                                          {"nodeNetworkEncryption: off", "nodeNetworkEncryption"},
                                          {"nodeIP: vm1", "nodeIP"},
                                          {"metricsBindAddress: '9100'", "metricsBindAddress"},
                                          {"metricsBindAddress: ':9100'", "metricsBindAddress"},
                                          {"metricsBindAddress: localhost:9100", "metricsBindAddress"}}) {
    const manifests::Diagnostics found = agent::parse_settings(text).diagnostics;
    ASSERT_TRUE(has_errors(found)) << text;
    EXPECT_THAT(found.front().field, HasSubstr(field)) << text;
  }
  EXPECT_EQ(agent::parse_settings("metricsBindAddress: '[::1]:9100'").settings.metrics_host, "::1");
}

}  // namespace
}  // namespace podkeeper::testing
