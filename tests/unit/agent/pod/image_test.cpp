#include <gmock/gmock.h>

#include "agent/pod/image_query.h"
#include "agent/requests/seccomp.h"
#include "manifests/values/signals.h"
#include "runtime/images/reference.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;
using runtime::ImageReference;

TEST(ImageName, WhatIsLeftOutIsFilledIn) {
  const std::string digest = "@sha256:" + std::string(64, 'a');
  for (const auto& [written, full] :
       std::map<std::string, std::string>{{"nginx", "docker.io/library/nginx:latest"},
                                          {"nginx:5000", "docker.io/library/nginx:5000"},
                                          {"index.docker.io/nginx:1.2-A_b", "docker.io/library/nginx:1.2-A_b"},
                                          {"some/one", "docker.io/some/one:latest"},
                                          {"localhost/a", "localhost/a:latest"},
                                          {"host:5000/a/b__c:1" + digest, "host:5000/a/b__c" + digest}})
    EXPECT_EQ(must(ImageReference::parse(written)).text(), full);
}

TEST(ImageName, NoneCanPassForAFlagOrAPath) {
  for (const std::string& text :
       Argv{"", "-x", "--x.y/z", "Nginx", "a b", "a//b", "../a", "a/../b", "/a", "a/", "a:", "a:-b", "a@sha256:ab",
            "docker://a", "h:0/a", "h:x/a", "a\n", std::string(256, 'a')})
    EXPECT_FALSE(ImageReference::parse(text)) << text;
}

TEST(ImageLogins, AreThoseWhoseScopeHoldsTheImageAndTheNarrowestGoesFirst) {
  const auto logins = [](const std::string& image) {
    json::object auths;
    for (const char* scope :
         {"https://index.docker.io/v1/", "r.example", "r.example/team", "r.example:5000", "*.wild.example"})
      auths[scope] = {{"username", "u"}, {"password", scope}};
    agent::ConfigStore config;
    config.set({"Secret", "", "s"}, json::value{{"stringData", json::object{{".dockercfg", to_text(auths)}}}});
    return agent::ImageQuery::of(from_yaml("{spec: {imagePullSecrets: [{name: s}]}}"), json::value{{"image", image}},
                                 config, {})
        .pull.logins;
  };
  EXPECT_THAT(logins("nginx"), ElementsAre("u:https://index.docker.io/v1/"));
  EXPECT_THAT(logins("r.example/team/app"), ElementsAre("u:r.example/team", "u:r.example"));
  EXPECT_THAT(logins("r.example/teammate"), ElementsAre("u:r.example"));
  EXPECT_THAT(logins("r.example:5000/app"), ElementsAre("u:r.example:5000"));
  EXPECT_THAT(logins("a.wild.example/app"), ElementsAre("u:*.wild.example"));
  for (const char* stranger : {"a.b.wild.example/app", "wild.example/app", "r.example.evil/app", "r.example:1/app"})
    EXPECT_THAT(logins(stranger), IsEmpty());
}

TEST(ImageSignal, MayBeSpeltAsDockerAllows) {
  for (const char* spelling : {"SIGQUIT", "quit", "3"}) EXPECT_EQ(manifests::usual_signal_name(spelling), "SIGQUIT");
  EXPECT_EQ(manifests::usual_signal_name("37"), "SIGRTMIN+3");
  EXPECT_EQ(manifests::usual_signal_name("50"), "SIGRTMAX-14");
  EXPECT_EQ(manifests::usual_signal_name("64"), "SIGRTMAX");
  for (const char* wrong : {"0", "-9", "999", "SIGNOPE"}) EXPECT_EQ(manifests::usual_signal_name(wrong), std::nullopt);
}

TEST(Seccomp, ARuleCountsOnlyForItsCapabilitiesAndProcessors) {
  const std::string profile = to_text(from_yaml(R"({defaultAction: deny, syscalls: [
      {names: [always]}, {names: [admin], includes: {caps: [CAP_SYS_ADMIN]}},
      {names: [lesser], excludes: {caps: [CAP_SYS_ADMIN]}}, {names: [foreign], includes: {arches: [s390x]}}]})"));
  const auto rules = [&](const Argv& held) {
    return at_path(must(agent::seccomp_filter(profile, held)), "syscalls").spelling();
  };
  EXPECT_EQ(rules({"CAP_KILL"}), R"([{"names":["always"]},{"names":["lesser"]}])");
  EXPECT_EQ(rules({"CAP_SYS_ADMIN"}), R"([{"names":["always"]},{"names":["admin"]}])");
  EXPECT_FALSE(agent::seccomp_filter("", {}));
}

}  // namespace
}  // namespace podkeeper::testing
