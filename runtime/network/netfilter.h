// The kernel's packet filter and its connection tracking. All of these block.
#pragma once

#include "base/result.h"
#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

Result<void> run_nft(const std::string& script);
struct NftTable {
  std::string family;  // "ip" or "inet".
  std::string name;
};
// Those whose rules see IPv4 packets.
std::vector<NftTable> ipv4_tables();
// Of the family ip.
bool has_table(const std::string& name);
// Counts the transactions, whoever made them.
std::uint32_t ruleset_generation();

// UDP has no end, so a flow would keep a target that has gone, or the lack of one, for as long as its client sends.
// This forgets each flow to a place that has changed, unless it goes to a target that the place still has.
Result<void> forget_stale_flows(const std::vector<Forward>& before, const std::vector<Forward>& after);

}  // namespace podkeeper::runtime
