#include "agent/requests/seccomp.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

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
