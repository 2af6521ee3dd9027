// The content of an nftables table, and the script for `nft` that leads from one content to another.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace podkeeper::runtime {

// No rule holds a map or a set of its own, since a packet that is in the old rule while a change commits would find it
// empty. Those that have a name are changed element by element.
struct Table {
  struct Chain {
    std::vector<std::string> rules;
    std::string hook;  // For a chain that the kernel calls.
  };

  // What follows "type" in the declaration of each, which counts only when it is made. A map's ends in ": verdict".
  std::map<std::string, std::string> sets;
  std::map<std::string, Chain> chains;
  std::map<std::string, std::set<std::string>> elements;  // By set. Those of a map are "KEY : VERDICT".

  // Empty if nothing differs. `name` is as in "ip podkeeper". A table exists only while it has a chain.
  std::string changes_from(const Table& old, const std::string& name) const;
};

}  // namespace podkeeper::runtime
