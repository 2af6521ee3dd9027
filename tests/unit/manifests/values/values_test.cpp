#include <gmock/gmock.h>

#include "manifests/values/quantity.h"
#include "manifests/values/selector.h"
#include "tests/support/pod_builder.h"

namespace podkeeper::manifests {
namespace {

TEST(Quantity, IsExactAndSpeltAsTheServerSpellsIt) {
  for (const auto& [text, canonical, millis] :
       std::vector<std::tuple<std::string, std::string, std::int64_t>>{{"0", "0", 0},
                                                                       {"250m", "250m", 250},
                                                                       {".5", "500m", 500},
                                                                       {"1000m", "1", 1000},
                                                                       {"0.1m", "100u", 1},
                                                                       {"1500", "1500", 1500000},
                                                                       {"2000", "2k", 2000000},
                                                                       {"1.5Gi", "1536Mi", 1610612736000},
                                                                       {"0.5Ki", "512", 512000},
                                                                       {"12e6", "12e6", 12000000000},
                                                                       {"1E-2", "10e-3", 10},
                                                                       {"-1", "-1", -1000},
                                                                       {"1e-99", "1e-9", 1},
                                                                       {"99Ei", "9223372036854775807", INT64_MAX}}) {
    ASSERT_TRUE(Quantity::parse(text)) << text;
    EXPECT_EQ(Quantity::parse(text)->canonical(), canonical);
    EXPECT_EQ(Quantity::parse(text)->millis(), millis) << text;
  }
  for (const char* text : {"", "Mi", "1K", "1mi", "1 Gi", "1.2.3", "1e", "1e1.5", "1GiB"})
    EXPECT_FALSE(Quantity::parse(text)) << text;
}

TEST(Selector, MatchesAsKubectlDoes) {
  const json::value labels{{"app", "web"}, {"tier", "front"}};
  for (const char* text :
       {"", "app", "app=web", "app==web, tier!=db", "tier in (front, back),!canary", "env notin (a,b)", "env!=x"}) {
    EXPECT_TRUE(Selector::parse(text)->matches(labels)) << text;
  }
  for (const char* text : {"!app", "app=db", "app=web,env", "tier notin (front)", "app="})
    EXPECT_FALSE(Selector::parse(text)->matches(labels)) << text;
  for (const char* text : {"=x", "a in b", "a in (b", "!a=b", "a=b c"}) EXPECT_FALSE(Selector::parse(text)) << text;
}

}  // namespace
}  // namespace podkeeper::manifests
