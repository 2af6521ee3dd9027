// A network policy in terms of addresses and ports. It passes in this form from the coordinator through the agent to
// podkeeper-network.
#pragma once

#include <vector>

#include "base/ipv4.h"

namespace podkeeper {

struct GroupMember {
  Ipv4 address;
  int port = 0;  // In a group for a named port: the number that this pod gives it.

  auto operator<=>(const GroupMember&) const = default;

  static void fields(auto& self, auto visit) {
    visit("address", self.address);
    visit("port", self.port);
  }
};

// The pods that a selector finds. Policies refer to a group by its name, so that a pod's start or end changes no
// policy.
struct PodGroup {
  std::string name;
  std::vector<GroupMember> members;

  bool operator==(const PodGroup&) const = default;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("members", self.members);
  }
};

struct AddressBlock {
  Ipv4Range range;
  std::vector<Ipv4Range> exceptions;

  bool operator==(const AddressBlock&) const = default;

  static void fields(auto& self, auto visit) {
    visit("range", self.range);
    visit("exceptions", self.exceptions);
  }
};

struct PortRange {
  int protocol = 0;  // IPPROTO_TCP and so on.
  int first = 0;
  int last = 0;
  std::string group;  // For a named port, in place of the numbers: the pods that have it.

  bool operator==(const PortRange&) const = default;

  static void fields(auto& self, auto visit) {
    visit("protocol", self.protocol);
    visit("first", self.first);
    visit("last", self.last);
    visit("group", self.group);
  }
};

// Allows connections with any of these peers, to any of these ports.
struct Allowance {
  std::vector<std::string> groups;
  std::vector<AddressBlock> blocks;
  std::vector<PortRange> ports;  // None stands for all, of every protocol.

  bool operator==(const Allowance&) const = default;

  static void fields(auto& self, auto visit) {
    visit("groups", self.groups);
    visit("blocks", self.blocks);
    visit("ports", self.ports);
  }
};

// One direction of a policy. In that direction, its pods may have only the connections that it or another allows.
struct Isolation {
  std::string policy;  // NAMESPACE/NAME
  bool is_egress = false;
  std::string group;
  std::vector<Allowance> allowances;

  bool operator==(const Isolation&) const = default;

  static void fields(auto& self, auto visit) {
    visit("policy", self.policy);
    visit("isEgress", self.is_egress);
    visit("group", self.group);
    visit("allowances", self.allowances);
  }
};

}  // namespace podkeeper
