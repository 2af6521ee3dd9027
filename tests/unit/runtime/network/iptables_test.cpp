#include "runtime/network/iptables.h"

#include <gmock/gmock.h>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

using namespace ::testing;

constexpr std::string_view kAccept = "-m connmark --mark 0x2000000/0x2000000 -m comment --comment podkeeper -j ACCEPT";

std::vector<std::string> changes_for(const std::string& listing, bool wants_rules = true) {
  std::vector<std::string> lines;
  for (const auto& command : iptables_changes(listing, wants_rules)) lines.push_back(join(command, " "));
  return lines;
}

std::string with_accept(const std::string& start) { return start + " " + std::string{kAccept}; }

TEST(IptablesChanges, AChainThatDropsNothingByDefaultIsLeftAlone) {
  EXPECT_THAT(changes_for("-P INPUT ACCEPT\n-P FORWARD ACCEPT\n-A INPUT -s 192.0.2.1/32 -j DROP\n"), IsEmpty());
  EXPECT_THAT(changes_for(""), IsEmpty());
}

TEST(IptablesChanges, TheRuleComesAfterTheOwnersAndBeforeTheDefaultAndItsLog) {
  EXPECT_THAT(changes_for(R"(-P FORWARD ACCEPT
-N empty
-N log
-N refuse
-N user
-A FORWARD -j user
-A FORWARD -j empty
-A FORWARD -j log
-A FORWARD -j refuse
-A log -m limit --limit 3/min --limit-burst 10 -j LOG --log-prefix "[BLOCK] "
-A refuse -j REJECT --reject-with icmp-port-unreachable
-A user -d 169.254.169.254/32 -j DROP
)"),
              ElementsAre(with_accept("-I FORWARD 2")));
}

TEST(IptablesChanges, ADefaultMayRefuseEachProtocolInItsOwnWay) {
  EXPECT_THAT(changes_for(R"(-P INPUT ACCEPT
-A INPUT -p tcp -m tcp --dport 25 -j DROP
-A INPUT -p udp -j REJECT --reject-with icmp-port-unreachable
-A INPUT -p tcp -j REJECT --reject-with tcp-reset
-A INPUT -j REJECT --reject-with icmp-proto-unreachable
)"),
              ElementsAre(with_accept("-I INPUT 2")));
}

TEST(IptablesChanges, ARuleIsKeptInPlaceMovedOrRemoved) {
  const std::string ours = "-P FORWARD DROP\n" + with_accept("-A FORWARD") + "\n";
  EXPECT_THAT(changes_for(ours), IsEmpty());
  EXPECT_THAT(changes_for(ours + "-A FORWARD -d 192.0.2.1/32 -j DROP\n"),
              ElementsAre(with_accept("-D FORWARD"), with_accept("-I FORWARD 2")));
  EXPECT_THAT(changes_for(ours, false), ElementsAre(with_accept("-D FORWARD")));
}

TEST(IptablesChanges, AClosedOutputIsOpenedToThePodsAndTheTunnel) {
  EXPECT_THAT(changes_for("-P OUTPUT DROP\n"), ElementsAre(StartsWith("-I OUTPUT 1 -o podkeeper+ "),
                                                           StartsWith("-I OUTPUT 2 -p udp -m udp --sport 8473 ")));
}

}  // namespace
}  // namespace podkeeper::runtime
