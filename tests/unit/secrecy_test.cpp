// No slip in a manifest or in the settings may bring a secret into a message.
#include "manifests/yaml/secrecy.h"

#include <gmock/gmock.h>

#include "agent/settings/settings.h"
#include "api/node/join_token.h"
#include "manifests/objects/manifest_file.h"

namespace podkeeper::manifests {
namespace {

std::string all_findings(const Diagnostics& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) text += diagnostic.format("f") + "\n";
  return text;
}

TEST(Secrecy, NoSlipInASecretShowsItsValue) {
  const std::string head = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n";
  for (const std::string& text : std::vector<std::string>{
           head + "stringData:\n  password:hunter2",
           head + "stringData: {password:hunter2}",
           head + "data: {password=hunter2}",
           head + "stringData: {password: a,hunter2!}",
           head + "stringData: {password:hunter2, password:hunter2}",
           head + "stringData:\n  - password:hunter2",
           head + "stringData: {password: *hunter2}",
           head + "stringData: {password: \"\\hunter2\"}",
           head + "    password:hunter2",
           head + "    hunter2",
           head + "  labels: {password: hunter2!}",
           head + "  labels: {password: 424242}",
           head + "  annotations: {password:hunter2}",
           head + "immutable: hunter2",
           head + "hunter2:",
           "{apiVersion: v1, kind: Secret, metadata: {name: db}, password:hunter2}",
           "apiVersion: v1\nkind: Secret\n  password:hunter2",
           "apiVersion: v1\n  password:hunter2\nkind: Secret",
           "{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {password:hunter2}}",
           "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{env: [{name: A, value:hunter2}]}]}}",
           "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{env: [PASSWORD=hunter2]}]}}",
           "password:hunter2"}) {
    const std::string findings = all_findings(parse_manifests(text).diagnostics);
    EXPECT_THAT(findings, ::testing::AllOf(::testing::HasSubstr("error: "),
                                           ::testing::Not(::testing::ContainsRegex("unter2|424242|: h\n"))))
        << text;
  }
}

TEST(Secrecy, TheMessageStillNamesThePlaceAndTheCause) {
  const std::string head = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n";
  EXPECT_EQ(all_findings(parse_manifests(head + "stringData:\n  password:x").diagnostics),
            "f:4: error: stringData: must be a map of keys to values; put a space after the colon\n");
  EXPECT_EQ(all_findings(parse_manifests(head + "stringData: {password:x}").diagnostics),
            "f:4: error: stringData.(hidden): a key cannot hold a colon; put a space after it\n");
  EXPECT_EQ(all_findings(agent::parse_settings("join:x").diagnostics),
            "f:1: error: must be a map, not text; put a space after the colon\n");
}

TEST(Secrecy, NoSlipInTheSettingsShowsATokenOrAPassword) {
  const std::string token = api::JoinToken{{"10.0.0.1", 7443}, std::string(32, 'p'), std::string(40, 's')}.text();
  for (const std::string& text : std::vector<std::string>{
           "join:" + token, "join " + token, token, "{join:" + token + "}", "{" + token + "}", "join: [" + token + "]",
           "join: {" + token + "}", "join: *" + token, "listen: " + token, "maxPods: 5\n  join:" + token,
           "staticPodPath: /m\n  join:" + token, "listen: 0.0.0.0:7443\n  join:" + token, "join:hunter2",
           "{join:hunter2}", "maxPods: 5\n  join:hunter2", "etcd: [https://root:hunter2@10.0.0.1]"}) {
    const std::string findings = all_findings(agent::parse_settings(text).diagnostics);
    EXPECT_THAT(findings, ::testing::AllOf(::testing::HasSubstr("error: "),
                                           ::testing::Not(::testing::ContainsRegex("hunter2|pk1|cHBw|c3Nz"))))
        << text;
  }
  EXPECT_THAT(agent::parse_settings("join: " + token).diagnostics, ::testing::IsEmpty());
}

}  // namespace
}  // namespace podkeeper::manifests
