#include "api/node/usage.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(NodeUsage, AReportThatIsCutShortNegativeOrTooLargeIsRefused) {
  const std::string text = api::NodeUsage{{5, 6}, {{"b"}, {"a", {{"main", {1, 2}}}}}}.text();
  const auto problem = [](const std::string& report) { return api::NodeUsage::parse(report).error().message; };

  EXPECT_EQ(must(api::NodeUsage::parse(text)).pods.front().uid, "a");
  EXPECT_EQ(problem(text.substr(0, text.size() - 1)), "its report is not readable");
  EXPECT_EQ(problem(api::NodeUsage{{}, {{"a", {{"main", {1, -2}}}}}}.text()), "its report has a negative amount");
  EXPECT_EQ(problem(text + std::string(api::kLargestUsageReport, ' ')), "its report is larger than 4 MiB");
}

TEST(NodeUsage, APodsMetricsNameOnlyItsOwnContainers) {
  const json::value pod = from_yaml(PodBuilder{"web", {"true"}}.container("ended", {"true"}).yaml());

  const json::value metrics = api::pod_metrics(pod, {"uid", {{"other", {}}, {"main", {1500, 4096}}}}, {});

  EXPECT_EQ(to_text(metrics.at("containers")), R"([{"name":"main","usage":{"cpu":"1500n","memory":"4Ki"}}])");
  EXPECT_EQ(metrics.at("window"), "1s");
}

}  // namespace
}  // namespace podkeeper::testing
