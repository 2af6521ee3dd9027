#pragma once

#include "base/text.h"
#include "coordinator/model/stored_object.h"

namespace podkeeper::coordinator {

// On a Service of the type LoadBalancer. The first is "true" if the nodes are to open its ports, as it is on every new
// one. Release 0.1 served such a Service by its node ports alone. The second lists the ports that it has got.
inline constexpr std::string_view kLoadBalancerAnnotation = "podkeeper/load-balancer";
inline constexpr std::string_view kHeldPortsAnnotation = "podkeeper/load-balancer-ports";

// A port of a Service or of an EndpointSlice.
struct Port {
  JsonView source;
  std::string_view name = source["name"].text();
  std::string_view protocol = source["protocol"].text();
  JsonView app_protocol = source["appProtocol"];
  int number = static_cast<int>(number_in(source["port"]));
  int node_port = static_cast<int>(number_in(source["nodePort"]));
  JsonView target = source["targetPort"];  // A number, or the name of a container's port.

  std::string text() const { return api::port_with_protocol(number, protocol); }
};

// Also of a Service that is not stored yet.
struct ServiceSpec {
  JsonView source;
  std::string_view type = source["type"].text();
  std::string_view cluster_ip = source["clusterIP"].text();
  JsonView selector = source["selector"];
  bool is_external_name = type == "ExternalName";
  bool is_load_balancer = type == "LoadBalancer";
  bool has_node_ports = type == "NodePort" || is_load_balancer;
  int health_port = static_cast<int>(number_in(source["healthCheckNodePort"]));
  bool publishes_not_ready = source["publishNotReadyAddresses"].is_true();

  std::vector<Port> ports() const { return views_of<Port>(source["ports"]); }
  std::optional<std::int64_t> node_port_named(std::string_view name) const {
    return source["ports"].item_with("name", name)["nodePort"].integer();
  }
  std::vector<std::string> cluster_ips() const { return source["clusterIPs"].strings(); }
  std::vector<std::string> external_ips() const { return source["externalIPs"].strings(); }
  std::string external_name() const { return is_external_name ? source["externalName"].string() : ""; }
  bool is_sticky() const { return source["sessionAffinity"].text() == "ClientIP"; }
  bool keeps_internal_local() const { return source["internalTrafficPolicy"].text() == "Local"; }
  bool keeps_external_local() const { return source["externalTrafficPolicy"].text() == "Local"; }
  // Whether the nodes open its ports, given its annotations. One with a class is another program's to serve.
  bool is_balanced(JsonView metadata) const {
    return is_load_balancer && source["loadBalancerClass"].text().empty() &&
           metadata["annotations"][kLoadBalancerAnnotation].text() == "true";
  }
};

struct Service final : StoredObject, ServiceSpec {
  Service(json::value content, Instant now) : StoredObject{std::move(content), now}, ServiceSpec{spec()} {}
  static constexpr const char* kKind = "Service";

  bool selects(const StoredObject& pod) const {
    const json::object* wanted = selector.value().if_object();
    return wanted != nullptr && std::all_of(wanted->begin(), wanted->end(), [&](const auto& label) {
             return pod.labels()[label.key()].value() == label.value();
           });
  }
  bool is_balanced() const { return ServiceSpec::is_balanced(metadata()); }
  // Whether it has got this one of its ports on the nodes' addresses.
  bool holds(const Port& port) const {
    return is_balanced() && has_word(annotation(kHeldPortsAnnotation).text(), port.text());
  }
  std::vector<std::string> source_ranges() const {
    const std::string_view older = trim(annotation("service.beta.kubernetes.io/load-balancer-source-ranges").text());
    if (source["loadBalancerSourceRanges"] || older.empty()) return source["loadBalancerSourceRanges"].strings();
    const auto ranges = split(older, ',');
    return {ranges.begin(), ranges.end()};
  }
  // Whether it is the Service `kubernetes`, whose endpoints are the coordinators.
  bool is_for_api() const {
    return key == api::api_service_key() && labels()["provider"].text() == "kubernetes" && !selector;
  }
  bool uses_network() const override { return !is_for_api(); }
};

struct Endpoint {
  JsonView source;
  std::string address = source["addresses"].strings().at(0);
  std::string_view hostname = source["hostname"].text();
  std::string_view node = source["nodeName"].text();
  std::string_view pod_uid = source["targetRef"]["uid"].text();
  bool is_ready = source["conditions"]["ready"].value() != false;  // An endpoint that does not say is ready.
  bool is_serving = source["conditions"]["serving"].is_true();
  bool is_terminating = source["conditions"]["terminating"].is_true();
};

struct EndpointSlice final : StoredObject {
  using StoredObject::StoredObject;
  static constexpr const char* kKind = "EndpointSlice";

  ObjectKey service() const { return {Service::kKind, key.ns, labels()[manifests::kServiceNameLabel].string()}; }
  std::vector<Endpoint> endpoints() const { return views_of<Endpoint>((*this)["endpoints"]); }
  JsonView ports() const { return (*this)["ports"]; }
  Port port_named(std::string_view name) const { return {ports().item_with("name", name)}; }

  void add_tags(std::set<std::string>& tags) const override {
    if ((*this)["addressType"].text() == "IPv4") tags.insert("slice " + service().describe());
  }
};

}  // namespace podkeeper::coordinator
