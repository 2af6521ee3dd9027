#include "cli/commands/firewalls.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/json.h"
#include "base/text.h"
#include "runtime/process/tool.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::cli {
namespace {

bool is_unconditional_drop(JsonView rule) {
  const auto steps = rule["expr"].items();
  const auto is_one_of = [](JsonView step, std::string_view names) {
    return !step.entries().empty() && has_word(names, step.entries().front().first);
  };
  return !steps.empty() && is_one_of(steps.back(), "drop reject") &&
         std::ranges::all_of(steps, [&](JsonView step) { return is_one_of(step, "counter log drop reject"); });
}

void add_nftables_chains(std::vector<std::string>& found) {
  const json::value listing =
      parse_json(runtime::run_tool({{"nft", "-j", "list", "ruleset"}}).value_or("")).value_or({});
  const auto entries = JsonView{listing}["nftables"].items();
  const auto table_of = [](JsonView part) { return part["family"].string() + " " + part["table"].string(); };
  std::set<std::string> with_exception;
  std::set<std::pair<std::string, std::string>> dropping;
  for (const JsonView entry : entries) {
    const JsonView rule = entry["rule"];
    if (to_text(rule["expr"].value()).find(runtime::kDevicePrefix) != std::string::npos)
      with_exception.insert(table_of(rule));
    if (is_unconditional_drop(rule)) dropping.emplace(table_of(rule), rule["chain"].text());
  }
  for (const JsonView entry : entries) {
    const JsonView chain = entry["chain"];
    const std::string table = table_of(chain);
    if (chain["hook"].text() == "forward" && chain["family"].text() != "ip6" && !with_exception.contains(table) &&
        (chain["policy"].text() == "drop" || dropping.contains({table, chain["name"].string()})))
      found.push_back(fmt::format("the chain {} of the table {}", chain["name"].text(), table));
  }
}

}  // namespace

std::vector<std::string> chains_that_drop_forwarding() {
  std::vector<std::string> found;
  add_nftables_chains(found);
  // Running iptables-legacy would load its module, so check that it is in use.
  if (read_file("/proc/net/ip_tables_names").value_or("").find("filter") == std::string::npos) return found;
  const std::string rules = runtime::run_tool({.argv = {"iptables-legacy", "-S"}}).value_or("");
  if (rules.find("-P FORWARD DROP") != std::string::npos && rules.find(runtime::kDevicePrefix) == std::string::npos)
    found.emplace_back("the chain FORWARD of iptables-legacy");
  return found;
}

}  // namespace podkeeper::cli
