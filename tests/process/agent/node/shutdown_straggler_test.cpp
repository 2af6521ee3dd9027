// The automatic plan, when the pods' grace periods do not fit in the budget one after another.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

using ShortBudget = NodeTest;

TEST_F(ShortBudget, TheLowestOfFivePrioritiesHasItsThreeSecondsAndGoesFirst) {
  node->start_agent();
  node->run_pod(node->pod("p1", {"linger=3000"}).priority(1));
  for (const int priority : {2, 3, 4, 5}) node->run_pod(node->pod("p" + std::to_string(priority)).priority(priority));
  EXPECT_THAT(node->output({"shutdown", "plan"}),
              AllOf(HasSubstr("==------."), HasSubstr("Every pod gets its whole grace period.")));

  EXPECT_THAT(node->output({"shutdown", "start"}), Not(HasSubstr("had to be killed")));
  EXPECT_THAT(node->journal().events_but_starts(),
              ElementsAre("p1 SIGTERM", "p1 exit", "p2 SIGTERM", "p2 exit", "p3 SIGTERM", "p3 exit", "p4 SIGTERM",
                          "p4 exit", "p5 SIGTERM", "p5 exit"));
}

TEST_F(ShortBudget, AStragglerIsWaitedForAfterTheNextTierHasGone) {
  node->configure("shutdownGracePeriod: 10s");
  node->start_agent();
  const int slow = node->run_pod(node->pod("slow", {"ignore"}));
  node->run_pod(node->pod("db").priority(1));

  Process shutdown{node->command({"shutdown", "start"})};
  node->await_event("db exit");
  ::kill(slow, SIGUSR2);

  EXPECT_EQ(shutdown.wait(), 0);
  EXPECT_THAT(shutdown.out(), AllOf(HasSubstr("2 pods stopped"), Not(HasSubstr("had to be killed"))));
}

}  // namespace
}  // namespace podkeeper::testing
