#include <gmock/gmock.h>

#include "agent/requests/container_limits.h"
#include "agent/requests/environment.h"
#include "tests/support/system.h"

namespace podkeeper::agent {
namespace {

using ::testing::ElementsAre;

TEST(Expansion, FollowsKubernetes) {
  const Variables variables{{"A", "x"}, {"B", "$(A)"}};
  EXPECT_EQ(expand_variables(R"($(A) $(NOPE) $$(A) $$$(A) $$ $A ${A} \$(A) $(B) $(A $$ $)", variables),
            R"(x $(NOPE) $(A) $x $ $A ${A} \x $(A) $(A $ $)");
}

TEST(CgroupSettings, FollowTheKubeletsFormulas) {
  const auto settings = [](const std::string& resources) {
    const Pod pod{
        {.manifest = manifests::parse_manifests(testing::PodBuilder{"a", {"true"}}.with("resources", resources).yaml())
                         .objects.at(0),
         .cgroups = {"c"}},
        {}};
    std::vector<std::string> lines;
    for (const auto& [file, value] :
         cgroup_settings(pod.spec.containers.at(0), {.enforces_cpu = true, .enforces_memory = true})) {
      lines.push_back(std::string{file}.append("=").append(value));
    }
    return lines;
  };
  EXPECT_THAT(settings("{}"), ElementsAre("cpu.weight=1", "memory.oom.group=1"));
  EXPECT_THAT(settings("{limits: {cpu: 2}}"),
              ElementsAre("cpu.weight=79", "cpu.max=200000 100000", "memory.oom.group=1"));
  EXPECT_THAT(settings("{limits: {cpu: 1m, memory: 1M}}"),
              ElementsAre("cpu.weight=1", "cpu.max=1000 100000", "memory.oom.group=1", "memory.max=1000000",
                          "memory.swap.max=0"));
}

}  // namespace
}  // namespace podkeeper::agent
