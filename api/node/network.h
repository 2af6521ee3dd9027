// What the coordinator tells every node of the cluster's network.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "api/node/network_policy.h"
#include "base/time.h"
#include "manifests/objects/manifest_file.h"

namespace podkeeper::api {

// A pod's condition: its node has taken it out of service, and stops it once the other nodes have too. Its
// reason is the name of the pod's EndpointState.
inline constexpr std::string_view kWithdrawnCondition = "podkeeper/Withdrawn";

// The Service by which pods reach the API.
inline manifests::ObjectKey api_service_key() { return {"Service", "default", "kubernetes"}; }

// Where each node says, as kube-proxy does, whether an outside load balancer should send it connections.
inline constexpr int kNodeHealthPort = 10256;

// "80/TCP"
inline std::string port_with_protocol(int number, std::string_view protocol) {
  return std::to_string(number) + "/" + std::string{protocol};
}

// On a node: its PortReport, as JSON.
inline constexpr std::string_view kPortReportAnnotation = "podkeeper/load-balancer-report";

// Of the ports that load balancers need on a node: those that are open, and those that a pod or a program has.
struct PortReport {
  std::vector<std::string> open;
  std::vector<std::string> taken;

  bool operator==(const PortReport&) const = default;

  static void fields(auto& self, auto visit) {
    visit("open", self.open);
    visit("taken", self.taken);
  }
};

enum class Encryption : std::uint8_t {
  kPending,  // The cluster began with a release that had none, and switches to WireGuard once every node can.
  kWireGuard,
  kNone
};

constexpr std::array<std::string_view, 3> names_of(Encryption /*unused*/) { return {"Pending", "WireGuard", "None"}; }

struct NetworkSettings {
  Ipv4Range cluster_range = Ipv4Range::parse("10.244.0.0/16").value();
  int node_prefix = 22;
  Ipv4Range service_range = Ipv4Range::parse("10.96.0.0/16").value();
  std::string domain = "cluster.local";
  Encryption encryption = Encryption::kWireGuard;

  std::int64_t node_ranges() const { return std::int64_t{1} << (node_prefix - cluster_range.prefix); }
  // The first is for the coordinator's own machine, whose agent therefore need not ask.
  Ipv4Range node_range(std::int64_t index) const {
    return {cluster_range.at(index * Ipv4Range{{}, node_prefix}.size()), node_prefix};
  }
};

struct OtherNode {
  std::string address;
  std::string range;
  std::string public_key;  // For WireGuard, in base64. Empty if it has none yet.
  std::string boot_id;

  bool operator==(const OtherNode&) const = default;

  static void fields(auto& self, auto visit) {
    visit("address", self.address);
    visit("range", self.range);
    visit("publicKey", self.public_key);
    visit("bootId", self.boot_id);
  }
};

struct ClusterNetwork {
  std::string range;  // For this node's pods; empty if it has none.
  std::string cluster_range;
  std::string service_range;
  std::string domain;
  bool is_in_use = false;  // By a Service, or by a pod with an address. If not, no peer is listed.
  std::vector<OtherNode> peers;
  Encryption encryption = Encryption::kPending;

  static ClusterNetwork of(const NetworkSettings& settings, std::string range) {
    return {.range = std::move(range),
            .cluster_range = settings.cluster_range.text(),
            .service_range = settings.service_range.text(),
            .domain = settings.domain,
            .encryption = settings.encryption};
  }
  bool operator==(const ClusterNetwork&) const = default;

  static void fields(auto& self, auto visit) {
    visit("range", self.range);
    visit("clusterRange", self.cluster_range);
    visit("serviceRange", self.service_range);
    visit("domain", self.domain);
    visit("isInUse", self.is_in_use);
    visit("peers", self.peers);
    visit("encryption", self.encryption);
  }
};

// New connections go to the endpoints in the earliest of these states that any has. So a stopping pod gets none while
// another can serve, and no client is turned away while one still could be served.
enum class EndpointState : std::uint8_t { kReady, kLeaving, kWithdrawn, kStopping };

constexpr std::array<std::string_view, 4> names_of(EndpointState /*unused*/) {
  return {"Ready", "Leaving", "Withdrawn", "Stopping"};
}

struct ServiceEndpoint {
  std::string address;
  std::vector<int> ports;  // One for each of the Service's; 0 where it has none.
  EndpointState state = EndpointState::kReady;
  std::string host_name;
  std::string node;
  std::string pod;  // The uid that its node knows it by.

  bool operator==(const ServiceEndpoint&) const = default;

  static void fields(auto& self, auto visit) {
    visit("address", self.address);
    visit("ports", self.ports);
    visit("standing", self.state);
    visit("hostName", self.host_name);
    visit("node", self.node);
    visit("pod", self.pod);
  }
};

struct ServicePort {
  std::string name;
  std::string protocol;
  int port = 0;
  int node_port = 0;
  bool is_balanced = false;  // It is to be open on the nodes' addresses, where no other Service has it.

  bool operator==(const ServicePort&) const = default;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("protocol", self.protocol);
    visit("port", self.port);
    visit("nodePort", self.node_port);
    visit("isBalanced", self.is_balanced);
  }
};

struct LoadBalancer {
  std::vector<std::string> source_ranges;  // None allows every client.
  int health_port = 0;
  bool has_daemon_here = false;  // Its connections stay on a node, and a DaemonSet gives it a pod on this one.

  bool operator==(const LoadBalancer&) const = default;

  static void fields(auto& self, auto visit) {
    visit("sourceRanges", self.source_ranges);
    visit("healthPort", self.health_port);
    visit("hasDaemonHere", self.has_daemon_here);
  }
};

// While a Service's last pod makes way for its successor, new TCP connections wait instead of being refused.
struct ConnectionHold {
  static constexpr Duration kLongest = 30s;

  WallTime since;  // On the coordinator's clock. A node only tells one hold from the next by it.
  Duration left{};

  bool operator==(const ConnectionHold&) const = default;

  static void fields(auto& self, auto visit) {
    visit("since", self.since);
    visit("left", self.left);
  }
};

// A Service together with its EndpointSlices.
struct Service {
  manifests::ObjectKey key;
  std::string address;        // Empty if it is headless,
  std::string external_name;  // or has this.
  std::vector<std::string> external_addresses;
  std::vector<ServicePort> ports;
  std::vector<ServiceEndpoint> endpoints;
  bool is_sticky = false;
  bool publishes_all = false;  // Pods that are not ready too.
  bool keeps_internal_local = false;
  bool keeps_external_local = false;
  // Its pods on a host's network that are not ready. A client that knows one's address may connect all the same.
  std::vector<ServiceEndpoint> unready_on_hosts;
  std::optional<LoadBalancer> balancer;
  std::optional<ConnectionHold> hold;

  bool operator==(const Service&) const = default;

  static void fields(auto& self, auto visit) {
    visit("key", self.key);
    visit("address", self.address);
    visit("externalName", self.external_name);
    visit("externalAddresses", self.external_addresses);
    visit("ports", self.ports);
    visit("endpoints", self.endpoints);
    visit("isSticky", self.is_sticky);
    visit("publishesAll", self.publishes_all);
    visit("keepsInternalLocal", self.keeps_internal_local);
    visit("keepsExternalLocal", self.keeps_external_local);
    visit("unreadyOnHosts", self.unready_on_hosts);
    visit("balancer", self.balancer);
    visit("hold", self.hold);
  }
};

struct NetworkUpdate {
  std::optional<ClusterNetwork> cluster_network;
  std::vector<Service> services;
  std::vector<manifests::ObjectKey> removed;
  // The node is to report this number once its rules follow all that it has been told. 0 for none.
  std::int64_t round = 0;
  // Of the node's pods that are leaving their Services: those that every reachable node has dropped, and those that
  // should keep serving until their replacements are ready. The second list is repeated while it applies.
  std::vector<std::string> dropped_pods;
  std::vector<std::string> needed_pods;
  std::optional<Policies> policies;
  std::vector<PodGroup> groups;  // Those of the policies' that are new, or may have changed.

  // Whether it has anything that a node keeps.
  bool has_state() const {
    return cluster_network || !services.empty() || !removed.empty() || policies || !groups.empty();
  }
  bool operator==(const NetworkUpdate&) const = default;

  static void fields(auto& self, auto visit) {
    visit("fabric", self.cluster_network);
    visit("services", self.services);
    visit("removed", self.removed);
    visit("round", self.round);
    visit("droppedPods", self.dropped_pods);
    visit("neededPods", self.needed_pods);
    visit("policies", self.policies);
    visit("groups", self.groups);
  }
};

}  // namespace podkeeper::api
