#include "runtime/network/iptables.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include <fmt/core.h>

#include "base/text.h"
#include "runtime/network/netfilter.h"
#include "runtime/nftables/rules.h"
#include "runtime/process/tool.h"

namespace podkeeper::runtime {
namespace {

using Command = std::vector<std::string>;
constexpr std::string_view kOurEnding = " -m comment --comment podkeeper -j ACCEPT";

struct IptablesChain {
  bool drops = false;  // By its policy.
  std::vector<std::string_view> rules;
};
using IptablesChains = std::map<std::string_view, IptablesChain>;

IptablesChains parse_chains(std::string_view listing) {
  IptablesChains chains;
  for (const std::string_view line : split(listing, '\n')) {
    const auto parts = words(line);
    if (parts.size() < 2) continue;
    IptablesChain& chain = chains[parts[1]];
    if (parts[0] == "-P") chain.drops = parts.back() == "DROP";
    if (parts[0] == "-A") chain.rules.push_back(trim(line.substr(parts[1].end() - line.begin())));
  }
  return chains;
}

// As `iptables -S` prints them, without their ending.
std::vector<std::string> our_matches(std::string_view chain) {
  if (chain != "OUTPUT") return {fmt::format("-m connmark --mark {0:#x}/{0:#x}", kMark)};
  return {fmt::format("-o {}+", kDevicePrefix), fmt::format("-p udp -m udp --sport {}", kTunnelPort)};
}

enum class Default : std::uint8_t { kPasses, kDrops };

// Absent unless the rule is part of a chain's default: it logs or drops whatever comes, or all of one protocol, or
// leads only to such rules.
// NOLINTNEXTLINE(misc-no-recursion): the kernel allows no loop among chains, and few levels.
std::optional<Default> as_default(std::string_view rule, const IptablesChains& chains) {
  const auto parts = words(rule);
  const auto jump = std::ranges::find(parts, "-j");
  if (jump == parts.end() || jump + 1 == parts.end()) return std::nullopt;
  const bool is_rate_limited = rule.starts_with("-m limit ") && std::count(parts.begin(), jump, "-m") == 1;
  if (jump[1] == "LOG" && (is_rate_limited || jump == parts.begin())) return Default::kPasses;
  const bool takes_all = jump == parts.begin() || (parts[0] == "-p" && jump == parts.begin() + 2);
  if (!takes_all && !rule.starts_with("-m comment ")) return std::nullopt;
  if (jump[1] == "DROP" || jump[1] == "REJECT") return Default::kDrops;
  const auto target = chains.find(jump[1]);
  if (target == chains.end()) return std::nullopt;
  Default worst = Default::kPasses;
  for (const std::string_view inner : target->second.rules) {
    const auto found = as_default(inner, chains);
    if (!found) return std::nullopt;
    worst = std::max(worst, *found);
  }
  return worst;
}

void add_changes(const std::string& name, const IptablesChains& chains, bool wants_rules,
                 std::vector<Command>& changes) {
  const auto is_ours = [](std::string_view rule) { return rule.ends_with(kOurEnding); };
  const IptablesChain& chain = chains.at(name);
  bool drops = chain.drops;
  std::size_t place = chain.rules.size();
  for (; place > 0; --place) {
    const auto found = is_ours(chain.rules[place - 1]) ? Default::kPasses : as_default(chain.rules[place - 1], chains);
    if (!found) break;
    drops = drops || found == Default::kDrops;
  }
  const std::vector<std::string> wanted = wants_rules && drops ? our_matches(name) : std::vector<std::string>{};
  const auto is_in_place = [&](std::size_t index) {
    return place + index < chain.rules.size() && chain.rules[place + index] == wanted[index] + std::string{kOurEnding};
  };
  if (std::cmp_equal(std::ranges::count_if(chain.rules, is_ours), wanted.size()) &&
      std::ranges::all_of(std::views::iota(std::size_t{0}, wanted.size()), is_in_place))
    return;

  // The old ones go by their text, which spares others' rules even if the chain has changed meanwhile.
  const auto add = [&](Command start, std::string_view rule) {
    for (const std::string_view word : words(rule)) start.emplace_back(word);
    changes.push_back(std::move(start));
  };
  for (std::size_t index = 0, before = place; index < chain.rules.size(); ++index) {
    if (!is_ours(chain.rules[index])) continue;
    add({"-D", name}, chain.rules[index]);
    if (index < before) --place;
  }
  for (const std::string& match : wanted) add({"-I", name, std::to_string(++place)}, match + std::string{kOurEnding});
}

// False if the program cannot read its table.
bool change_with(const char* program, bool wants_rules, std::vector<ClosedFirewall>& undone) {
  // It waits a second at most for the legacy lock.
  const auto listing = run_tool({{program, "-w", "1", "-S"}});
  std::vector<std::string> lines;
  for (Command& command : iptables_changes(listing.value_or(""), wants_rules)) {
    command.insert(command.begin(), {program, "-w", "1"});
    if (!lines.empty() || !run_tool({command})) lines.push_back(join(command, " "));
  }
  if (!lines.empty()) undone.push_back({program, join(lines, " && ")});
  return static_cast<bool>(listing);
}

// Running either program where it is not in use would load its modules.
IptablesOutcome change_iptables(bool wants_rules) {
  IptablesOutcome outcome;
  outcome.owns_filter_table =
      has_table(NFPROTO_IPV4, "filter") && change_with("iptables-nft", wants_rules, outcome.undone);
  if (uses_legacy_iptables()) change_with("iptables-legacy", wants_rules, outcome.undone);
  return outcome;
}

}  // namespace

std::vector<Command> iptables_changes(std::string_view listing, bool wants_rules) {
  const IptablesChains chains = parse_chains(listing);
  std::vector<Command> changes;
  for (const char* name : {"INPUT", "FORWARD", "OUTPUT"}) {
    if (chains.contains(name)) add_changes(name, chains, wants_rules, changes);
  }
  return changes;
}

bool uses_legacy_iptables() { return has_word(read_file("/proc/net/ip_tables_names").value_or(""), "filter"); }

IptablesOutcome open_iptables() { return change_iptables(true); }

void close_iptables() { std::ignore = change_iptables(false); }

}  // namespace podkeeper::runtime
