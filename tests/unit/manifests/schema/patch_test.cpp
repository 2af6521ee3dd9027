#include "manifests/schema/patch.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::HasSubstr;

TEST(Patch, StrategicFollowsMergeKeysAndDirectives) {
  const json::value pod = from_yaml(
      "{metadata: {finalizers: [a, b]}, spec: {containers: [{name: x, args: [p], env: [{name: A}, {name: B}]}, {name: "
      "z}]}}");
  for (const auto& [patch, path, wanted] : std::vector<std::array<std::string, 3>>{
           {"{spec: {containers: [{name: z, image: i}]}}", "/spec/containers/1", "{name: z, image: i}"},
           {"{spec: {containers: [{name: x, args: [q]}]}}", "/spec/containers/0/args", "[q]"},
           {"{spec: {containers: [{name: x, $patch: delete}]}}", "/spec/containers", "[{name: z}]"},
           {"{spec: {containers: [{$patch: replace}, {name: w}]}}", "/spec/containers", "[{name: w}]"},
           {"{spec: {$patch: replace, a: 1}}", "/spec", "{a: 1}"},
           {"{spec: {containers: [{name: x, env: [{name: C}]}]}}", "/spec/containers/0/env",
            "[{name: C}, {name: A}, {name: B}]"},
           {"{spec: {containers: [{name: x, env: [{name: C}], $setElementOrder/env: [{name: B}, {name: C}, {name: "
            "A}]}]}}",
            "/spec/containers/0/env", "[{name: B}, {name: C}, {name: A}]"},
           {"{spec: {containers: [{name: x, $retainKeys: [name, image], image: i}]}}", "/spec/containers/0",
            "{name: x, image: i}"},
           {"{metadata: {finalizers: [c], $deleteFromPrimitiveList/finalizers: [a]}}", "/metadata/finalizers",
            "[c, b]"}}) {
    EXPECT_EQ(must(manifests::strategic_patch(pod, from_yaml(patch), "Pod")).at_pointer(path), from_yaml(wanted))
        << patch;
  }
  EXPECT_THAT(manifests::strategic_patch(pod, from_yaml("{spec: {containers: [{image: i}]}}"), "Pod").error().message,
              HasSubstr("merge key name"));
}

TEST(Patch, JsonPatchDoesEveryOperationAndRefusesWhatIsNotThere) {
  const json::value start = from_yaml("{a/b: [1, 2], c: {d: 3}}");
  EXPECT_EQ(must(manifests::json_patch(start, from_yaml(R"([
      {op: add, path: /a~1b/-, value: 4}, {op: remove, path: /a~1b/0}, {op: replace, path: /a~1b/0, value: 5},
      {op: copy, from: /c, path: /e}, {op: move, from: /c/d, path: /f}, {op: test, path: /f, value: 3}])"))),
            from_yaml("{a/b: [5, 4], c: {}, e: {d: 3}, f: 3}"));
  for (const char* operation :
       {"{op: remove, path: /x}", "{op: replace, path: /a~1b/2, value: 1}", "{op: add, path: /a~1b/3, value: 1}",
        "{op: add, path: /x/y, value: 1}", "{op: test, path: /c/d, value: 4}", "{op: swap, path: /c}", "{op: remove}",
        "{op: replace, path: /c}", "{op: copy, path: /c}", "{op: remove, path: /a~1b/-}"})
    EXPECT_FALSE(manifests::json_patch(start, json::value(json::array(1, from_yaml(operation))))) << operation;

  json::array doubling;
  for (int count = 0; count < 60; ++count)
    doubling.push_back({{"op", "copy"}, {"from", ""}, {"path", "/k" + std::to_string(count)}});
  EXPECT_THAT(manifests::json_patch(start, json::value(doubling)).error().message, HasSubstr("more than 4 MiB"));
}

}  // namespace
}  // namespace podkeeper::testing
