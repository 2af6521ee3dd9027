#include <gmock/gmock.h>

#include "agent/pod/image_query.h"
#include "runtime/images/reference.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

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

}  // namespace
}  // namespace podkeeper::testing
