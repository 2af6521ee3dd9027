// The kernel's packet filter and its connection tracking. All of these block.
#pragma once

#include <netinet/in.h>
// After netinet/in.h, whose definitions it would otherwise repeat.
#include <linux/netfilter.h>

#include "base/os/unique_fd.h"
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
// The family is NFPROTO_IPV4 or the like.
bool has_table(int family, const std::string& name);
// A socket that becomes readable with each transaction, whoever makes it. It does not block.
UniqueFd watch_ruleset();
// Counts the transactions, whoever made them.
std::uint32_t ruleset_generation();

// UDP has no end, so a flow would keep a target that has gone, or the lack of one, for as long as its client sends.
// This forgets each flow to a place that has changed, unless it goes to a target that the place still has.
Result<void> forget_stale_flows(const std::vector<Forward>& before, const std::vector<Forward>& after);

}  // namespace podkeeper::runtime
