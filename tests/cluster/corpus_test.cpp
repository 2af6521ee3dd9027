// Real charts, rendered. No node can pull their images here, so their pods get as far as asking for them.
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

using Charts = KubectlTest;

TEST_F(Charts, AreAppliedWholeAndNoPodIsRefusedForAField) {
  const Path corpus = source_dir().parent_path() / "shared/corpus/public/apps";
  const auto files = list_directory(corpus);
  if (!files) GTEST_SKIP() << "needs ../shared: there is no corpus at " << corpus;
  int applied = 0;
  for (const std::string& name : *files) {
    const std::string text = must(read_file(corpus / name));
    const auto needs = [&](const char* kind) { return text.find(kind) != std::string::npos; };
    if (needs("kind: CustomResourceDefinition") || needs("WebhookConfiguration") || needs("kind: HorizontalPodAuto"))
      continue;
    ++applied;
    const Finished finished = attempt("apply -f " + (corpus / name).native());
    EXPECT_EQ(finished.code, 0) << name << ": " << finished.err;
    EXPECT_THAT(node().cli({"validate", corpus / name}).err,
                AllOf(Not(HasSubstr("not start")), Not(HasSubstr("skipped"))));
  }
  EXPECT_GE(applied, 13);

  // Each pod has passed its node's checks, unless the machine that runs this test is too small for them all.
  std::string rows;
  const auto has_settled = [](std::string_view row) {
    return row.find("Image") != std::string::npos || row.find("insufficient") != std::string::npos;
  };
  try {
    await("the pods to want their images", [&] {
      rows =
          kubectl(R"(get pods -A -o jsonpath='{range .items[*]}{.metadata.name} {.status.reason} {..waiting.reason} )"
                  R"({.status.conditions[?(@.type=="PodScheduled")].message}{"\n"}{end}')");
      return std::ranges::all_of(split(trim(rows), '\n'), has_settled);
    });
  } catch (const std::runtime_error&) {
    FAIL() << rows;
  }
  EXPECT_EQ(kubectl("get events -A --field-selector reason=FailedCreate -o name"), "");
}

}  // namespace
}  // namespace podkeeper::testing
