// What podkeeper-network is asked, by the agent and by shims. Each request has one NetworkReport for an answer.
#pragma once

#include <vector>

#include "base/isolation.h"
#include "base/time.h"

namespace podkeeper::runtime {

// It inherits its listening socket as this descriptor.
inline constexpr int kNetworkListenerFd = 3;

// The node's own address on its bridge: the pods' router and name server.
inline Ipv4 gateway_of(const Ipv4Range& range) { return range.at(1); }
// An address that no pod has, and that leads an outsider's first packet back to the rules; see network/reentry.h.
inline Ipv4 reentry_address(const Ipv4Range& range) { return range.base; }

struct Target {
  Ipv4 address;
  int port = 0;

  auto operator<=>(const Target&) const = default;

  static void fields(auto& self, auto visit) {
    visit("address", self.address);
    visit("port", self.port);
  }
};

// A new connection to this place goes to one of the targets, or is refused if there is none.
struct Forward {
  std::optional<Ipv4> address;  // Absent for every address of this host but loopback.
  int protocol = 0;             // IPPROTO_TCP and so on.
  int port = 0;
  std::vector<Target> targets;
  bool is_sticky = false;      // A client's address picks the target.
  bool is_restricted = false;  // To clients in these ranges:
  std::vector<Ipv4Range> sources;
  std::optional<Instant> held_until;  // With no target, a connection is left unanswered until then.

  bool operator==(const Forward&) const = default;

  static void fields(auto& self, auto visit) {
    visit("address", self.address);
    visit("protocol", self.protocol);
    visit("port", self.port);
    visit("targets", self.targets);
    visit("isSticky", self.is_sticky);
    visit("isRestricted", self.is_restricted);
    visit("sources", self.sources);
    visit("heldUntil", self.held_until);
  }
};

// A load balancer's port. It is opened on the host's addresses, unless a pod or a program of the host has it.
struct BalancedPort {
  std::string name;  // "80/TCP"
  Forward forward;
  bool is_host_port = false;  // Of a pod.

  bool operator==(const BalancedPort&) const = default;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("forward", self.forward);
    visit("isHostPort", self.is_host_port);
  }
};

// A TCP port on which an outside load balancer may ask, by HTTP, whether to send connections to this node.
struct HealthCheck {
  int port = 0;
  bool passes = false;
  std::string body;

  bool operator==(const HealthCheck&) const = default;

  static void fields(auto& self, auto visit) {
    visit("port", self.port);
    visit("passes", self.passes);
    visit("body", self.body);
  }
};

struct Port {
  int protocol = 0;
  int number = 0;

  bool operator==(const Port&) const = default;

  static void fields(auto& self, auto visit) {
    visit("protocol", self.protocol);
    visit("number", self.number);
  }
};

struct Peer {
  Ipv4 address;
  Ipv4Range range;
  std::string public_key;  // For WireGuard, in base64. Empty if it has none yet.
  std::string boot_id;

  bool operator==(const Peer&) const = default;

  static void fields(auto& self, auto visit) {
    visit("address", self.address);
    visit("range", self.range);
    visit("publicKey", self.public_key);
    visit("bootId", self.boot_id);
  }
};

// As in a zone file. The name is in lower case, and has no dot at its end.
struct NameRecord {
  std::string name;
  std::string type;
  std::string data;

  auto operator<=>(const NameRecord&) const = default;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("type", self.type);
    visit("data", self.data);
  }
};

struct Topology {
  Ipv4 address;  // Where the other nodes reach this one.
  Ipv4Range range;
  Ipv4Range cluster_range;
  Ipv4Range service_range;
  std::vector<Peer> peers;
  std::string node_name;
  bool is_encrypted = false;
  bool needs_key = false;  // It is encrypted, or is to be once every node has a key.

  bool operator==(const Topology&) const = default;

  static void fields(auto& self, auto visit) {
    visit("address", self.address);
    visit("range", self.range);
    visit("clusterRange", self.cluster_range);
    visit("serviceRange", self.service_range);
    visit("peers", self.peers);
    visit("nodeName", self.node_name);
    visit("isEncrypted", self.is_encrypted);
    visit("needsKey", self.needs_key);
  }
};

// The network policies. They are large and seldom change, so they are sent apart from the plans.
struct Isolations {
  std::vector<Isolation> list;

  static void fields(auto& self, auto visit) { visit("list", self.list); }
};

// The pods that the policies refer to. It is empty in a cluster that has none.
struct PolicyPods {
  std::vector<PodGroup> groups;  // In the order of their names.
  std::vector<Ipv4> own_pods;

  bool operator==(const PolicyPods&) const = default;

  static void fields(auto& self, auto visit) {
    visit("groups", self.groups);
    visit("ownPods", self.own_pods);
  }
};

// With the isolations, all that is to be true of the node's network.
struct NetworkPlan {
  Topology topology;
  std::vector<Forward> forwards;   // Of two for one place, the first counts.
  std::vector<Port> served_ports;  // Those at the node's own address that a Service leads to.
  std::string domain;
  std::vector<NameRecord> records;
  PolicyPods policy_pods;
  std::vector<BalancedPort> balanced_ports;
  std::vector<HealthCheck> health_checks;

  bool operator==(const NetworkPlan&) const = default;

  static void fields(auto& self, auto visit) {
    visit("topology", self.topology);
    visit("forwards", self.forwards);
    visit("servedPorts", self.served_ports);
    visit("domain", self.domain);
    visit("records", self.records);
    visit("policyPods", self.policy_pods);
    visit("balancedPorts", self.balanced_ports);
    visit("healthChecks", self.health_checks);
  }
};

struct NetworkRequest {
  std::optional<NetworkPlan> plan;
  std::optional<Isolations> isolations;  // With an agent's first plan, and with each that they change for.
  // Joins a pod to the bridge by this address. With the request come its namespace, and a netlink socket in that.
  std::optional<Ipv4> connect;
  bool remove = false;  // It removes all that it has made, and exits without an answer.

  static void fields(auto& self, auto visit) {
    visit("plan", self.plan);
    visit("isolations", self.isolations);
    visit("connect", self.connect);
    visit("remove", self.remove);
  }
};

// Another program's firewall that drops the pods' traffic, and that only its owner should change.
struct ClosedFirewall {
  std::string name;
  std::string command;  // For a shell. It lets that traffic through.

  std::string problem() const { return name + " drops the pods' traffic"; }
  std::string remedy() const { return "To let it through, run: " + command; }
  bool operator==(const ClosedFirewall&) const = default;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("command", self.command);
  }
};

struct TunnelStatus {
  static constexpr const char* kVxlan = "VXLAN";

  std::string kind;  // "WireGuard", "wireguard-go" or kVxlan. Empty if there is no tunnel.
  std::string public_key;
  std::string key_problem;          // Why the node cannot encrypt, if it is asked for a key.
  std::vector<Ipv4> keyless_peers;  // They have not made a key yet, or cannot.
  std::vector<Ipv4> silent_peers;   // They have a key, and do not answer WireGuard's handshake.

  // What the key problem means in a cluster that is encrypted.
  std::string outage() const { return "pods on other nodes cannot be reached: " + key_problem; }
  bool operator==(const TunnelStatus&) const = default;

  static void fields(auto& self, auto visit) {
    visit("kind", self.kind);
    visit("publicKey", self.public_key);
    visit("keyProblem", self.key_problem);
    visit("keylessPeers", self.keyless_peers);
    visit("silentPeers", self.silent_peers);
  }
};

// The agent also gets one unasked, when a problem comes or goes.
struct NetworkReport {
  bool is_answer = true;
  bool has_bridge = false;
  bool serves_names = false;
  bool is_behind = false;  // The rules are those of an earlier plan.
  std::string problem;
  TunnelStatus tunnel;
  std::vector<ClosedFirewall> firewalls;
  std::vector<std::string> open_ports;   // Of the balanced ones, by name;
  std::vector<std::string> taken_ports;  // and those that were left to others, with those of health checks.

  bool operator==(const NetworkReport&) const = default;

  static void fields(auto& self, auto visit) {
    visit("isAnswer", self.is_answer);
    visit("hasBridge", self.has_bridge);
    visit("servesNames", self.serves_names);
    visit("isBehind", self.is_behind);
    visit("problem", self.problem);
    visit("tunnel", self.tunnel);
    visit("firewalls", self.firewalls);
    visit("openPorts", self.open_ports);
    visit("takenPorts", self.taken_ports);
  }
};

}  // namespace podkeeper::runtime
