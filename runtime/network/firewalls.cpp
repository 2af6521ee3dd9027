#include "runtime/network/firewalls.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/json.h"
#include "base/text.h"
#include "runtime/network/iptables.h"
#include "runtime/network/netfilter.h"
#include "runtime/nftables/rules.h"
#include "runtime/process/tool.h"

namespace podkeeper::runtime {
namespace {

bool is_unconditional_drop(JsonView rule) {
  const auto steps = rule["expr"].items();
  const auto is_one_of = [](JsonView step, std::string_view names) {
    return !step.entries().empty() && has_word(names, step.entries().front().first);
  };
  return !steps.empty() && is_one_of(steps.back(), "drop reject") &&
         std::ranges::all_of(steps, [&](JsonView step) { return is_one_of(step, "counter log drop reject"); });
}

// Whether the chain, or one that it leads to, has a rule for our devices or our mark on every port.
// NOLINTNEXTLINE(misc-no-recursion): the kernel allows no loop among chains, and few levels.
bool makes_exception(std::string_view chain, JsonView listing) {
  std::string steps;
  for (const JsonView entry : listing["nftables"].items()) {
    if (entry["rule"]["chain"].text() != chain) continue;
    const std::string text = to_text(entry["rule"]["expr"].value());
    const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
    if (((has(kDevicePrefix) && has("iifname")) || has(std::to_string(kMark))) && !has(R"("dport")")) return true;
    steps += text;
  }
  for (const JsonView entry : listing["nftables"].items()) {
    const JsonView name = entry["chain"]["name"];
    if (steps.find(R"("target":)" + to_text(name.value())) != std::string::npos &&
        makes_exception(name.text(), listing))
      return true;
  }
  return false;
}

// The input and forward chains in a table's listing that drop by default, and make no exception for us.
std::vector<std::string> closed_chains(JsonView listing) {
  const auto entries = listing["nftables"].items();
  std::set<std::string_view> dropping;
  for (const JsonView entry : entries) {
    if (is_unconditional_drop(entry["rule"])) dropping.insert(entry["rule"]["chain"].text());
  }
  std::vector<std::string> closed;
  for (const JsonView entry : entries) {
    const JsonView chain = entry["chain"];
    if (has_word("input forward", chain["hook"].text()) &&
        (chain["policy"].text() == "drop" || dropping.contains(chain["name"].text())) &&
        !makes_exception(chain["name"].text(), listing))
      closed.push_back(chain["name"].string());
  }
  return closed;
}

// firewalld owns its table, and trusting a device opens all of the host's ports to it. That is its owner's decision.
ClosedFirewall closed_firewalld() {
  return {"firewalld", fmt::format("firewall-cmd --permanent --zone=trusted --add-interface={}+ && "
                                   "firewall-cmd --permanent --add-port={}/udp && firewall-cmd --reload",
                                   kDevicePrefix, kTunnelPort)};
}

std::string shell_word(std::string_view text) { return "'" + join(split(text, '\''), R"('\'')") + "'"; }

ClosedFirewall closed_table(const NftTable& table, const std::vector<std::string>& chains) {
  std::vector<std::string> inserts;
  inserts.reserve(chains.size());
  for (const std::string& chain : chains) {
    inserts.push_back(
        fmt::format("insert rule {} {} {} ct mark and {:#x} != 0 accept", table.family, table.name, chain, kMark));
  }
  return {fmt::format("the nftables table {} {}", table.family, table.name), "nft " + shell_word(join(inserts, "; "))};
}

}  // namespace

std::vector<ClosedFirewall> pass_firewalls() {
  const IptablesOutcome iptables = open_iptables();
  std::vector<ClosedFirewall> closed = iptables.undone;
  for (const NftTable& table : ipv4_tables()) {
    if (table.name.starts_with(kDevicePrefix)) continue;
    const json::value listing =
        parse_json(run_tool({{"nft", "-j", "list", "table", table.family, table.name}}).value_or("")).value_or({});
    std::vector<std::string> chains = closed_chains(listing);
    if (table.family == "ip" && table.name == "filter" && iptables.owns_filter_table)
      std::erase_if(chains, [](const std::string& chain) { return chain == "INPUT" || chain == "FORWARD"; });
    if (!chains.empty()) closed.push_back(table.name == "firewalld" ? closed_firewalld() : closed_table(table, chains));
  }
  return closed;
}

}  // namespace podkeeper::runtime
