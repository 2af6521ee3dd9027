// The rules for network policies.
//
// Every node checks both ends of each connection that it forwards, wherever their pods are. A node knows its own pods
// at first hand, and the others' only from the coordinator, so one of the two checks always has the truth about a pod
// that is new, or that has a dead one's address.
//
// Each packet that a connection's client sends is checked, and not only the first, so that a policy also holds for
// the connections that are open. A node's own traffic with its pods is not forwarded, and so is always allowed.
#pragma once

#include "runtime/nftables/table.h"
#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

// Both of its parts belong in the table of the family ip.
class PolicyRules {
 public:
  PolicyRules(const Isolations& isolations, const std::vector<Peer>& peers);

  // A chain for each policy, and a set for each group that those name. They stay the same as pods come and go.
  const Table& fixed_part() const { return fixed_; }
  // The elements of those sets, and the chains that lead from each pod to its policies.
  void add_pods(Table& table, const std::vector<PodGroup>& groups) const;

 private:
  struct Policy {
    bool is_egress;
    std::string group;  // The pods that it isolates.
    std::string chain;
  };

  void add_policy(const Isolation& isolation, const std::vector<Peer>& peers);
  std::string add_ports(const std::vector<PortRange>& ports);
  const std::string& add_set(const std::string& group, const char* type);
  void add_direction(Table& table, bool is_egress, const std::vector<PodGroup>& groups) const;

  Table fixed_;
  std::vector<Policy> policies_;
  std::map<std::string, std::string> sets_;  // The name of each, by its group.
};

// The table of the family bridge. It lets these pods send only to the node, and only under their own addresses, so that
// none gets round the rules above.
Table sender_checks(const std::vector<Ipv4>& pods);

}  // namespace podkeeper::runtime
