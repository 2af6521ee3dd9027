#include "runtime/dns/zone.h"

#include <random>

#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/pod_builder.h"

namespace podkeeper::testing {
namespace {

using namespace ::testing;

std::string query_for(std::string_view name) {
  std::string query{"\x12\x34\1\0\0\1\0\0\0\0\0\0", 12};
  for (const std::string_view label : split(name, '.')) query.append(1, static_cast<char>(label.size())).append(label);
  return query.append("\0\0\1\0\1", 5);
}

int code_of(const std::string& reply) { return reply.at(3) & 0xf; }
int answers_in(const std::string& reply) { return static_cast<unsigned char>(reply.at(7)); }
bool is_truncated(const std::string& reply) { return (reply.at(2) & 2) != 0; }

runtime::Zone example_zone() {
  runtime::NetworkPlan plan{
      .domain = "cluster.local",
      .records = {{"loop.default.svc.cluster.local", "CNAME", "loop.default.svc.cluster.local."}}};
  for (int number = 1; number <= 200; ++number)
    plan.records.push_back({"many.default.svc.cluster.local", "A", "10.244.0." + std::to_string(number)});
  return runtime::Zone{plan};
}

TEST(Zone, ALongAnswerIsCutOverUdpAndWholeOverTcp) {
  const runtime::Zone zone = example_zone();
  const std::string datagram = zone.answer(query_for("many.default.svc.cluster.local"), false, nullptr).value();
  EXPECT_TRUE(is_truncated(datagram));
  EXPECT_LE(datagram.size(), 512);
  EXPECT_GT(answers_in(datagram), 10);
  EXPECT_EQ(answers_in(zone.answer(query_for("many.default.svc.cluster.local"), true, nullptr).value()), 200);
}

TEST(Zone, TellsANameThatIsAbsentFromOneThatIsEmptyOrCannotBeLookedUp) {
  const auto code_for = [zone = example_zone()](const char* name) {
    return code_of(zone.answer(query_for(name), false, [](const std::string&) { return ""; }).value());
  };
  EXPECT_EQ(code_for("default.svc.cluster.local"), 0);
  EXPECT_EQ(code_for("absent.default.svc.cluster.local"), 3);
  EXPECT_EQ(code_for("loop.default.svc.cluster.local"), 2);
  EXPECT_EQ(code_for("notcluster.local"), 2);
}

TEST(Zone, ADamagedQueryGetsNothingOrAReplyWithItsId) {
  const runtime::Zone zone = example_zone();
  std::minstd_rand random{1};
  int answered = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string query = query_for("many.default.svc.cluster.local");
    query[random() % query.size()] = static_cast<char>(random());
    if (random() % 4 == 0) query.resize(random() % query.size());
    const std::string reply = zone.answer(query, false, [](const std::string&) { return ""; }).value();
    answered += reply.empty() ? 0 : 1;
    ASSERT_TRUE(reply.empty() || reply.starts_with(query.substr(0, 2))) << round;
  }
  EXPECT_THAT(answered, AllOf(Gt(100), Lt(2900)));
}

}  // namespace
}  // namespace podkeeper::testing
