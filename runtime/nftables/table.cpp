#include "runtime/nftables/table.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

// The command for each set that has elements which the other table lacks.
std::string change_elements(std::string_view verb, const std::string& name, const Table& table, const Table& other) {
  std::string script;
  for (const auto& [set, elements] : table.elements) {
    const auto others = other.elements.find(set);
    std::vector<std::string_view> missing;
    for (const std::string& element : elements) {
      if (others == other.elements.end() || !others->second.contains(element)) missing.emplace_back(element);
    }
    if (!missing.empty()) script += fmt::format("{} element {} {} {{ {} }}\n", verb, name, set, join(missing, ", "));
  }
  return script;
}

}  // namespace

std::string Table::changes_from(const Table& old, const std::string& name) const {
  if (chains.empty()) return old.chains.empty() ? "" : "delete table " + name + "\n";
  // A set or a chain is made before anything names it, and deleted when nothing does any more.
  std::string first = old.chains.empty() ? "add table " + name + "\n" : "";
  std::string rules;
  std::string last;
  for (const auto& [set, type] : sets) {
    if (!old.sets.contains(set))
      first += fmt::format("add {} {} {} {{ type {}; }}\n", type.ends_with("verdict") ? "map" : "set", name, set, type);
  }
  for (const auto& [chain, content] : chains) {
    const auto known = old.chains.find(chain);
    if (known != old.chains.end() && known->second.rules == content.rules) continue;
    first += known != old.chains.end() ? fmt::format("flush chain {} {}\n", name, chain)
                                       : fmt::format("add chain {} {} {{ {} }}\n", name, chain, content.hook);
    for (const std::string& rule : content.rules) rules += fmt::format("add rule {} {} {}\n", name, chain, rule);
  }
  for (const auto& [chain, content] : old.chains) {
    if (chains.contains(chain)) continue;
    first += fmt::format("flush chain {} {}\n", name, chain);
    last += fmt::format("delete chain {} {}\n", name, chain);
  }
  for (const auto& [set, type] : old.sets) {
    if (!sets.contains(set)) last += fmt::format("delete set {} {}\n", name, set);
  }
  return first + rules + change_elements("delete", name, old, *this) + change_elements("add", name, *this, old) + last;
}

}  // namespace podkeeper::runtime
