// Keeps a Service's EndpointSlices, and its Endpoints as a view of them.
#include <fmt/core.h>

#include "coordinator/kinds/load_balancer.h"
#include "coordinator/model/kind_handler.h"
#include "coordinator/rules/api_access.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/service_addresses.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kEndpointsInASlice = 100;
constexpr std::string_view kManagerLabel = "endpointslice.kubernetes.io/managed-by";

std::optional<std::int64_t> target_port(const Port& port, const Pod& pod) {
  if (const auto number = port.target.integer()) return number;
  for (const Container& container : pod.containers()) {
    if (const auto number = container.port(port.target.text(), port.protocol)) return number;
  }
  return std::nullopt;
}

json::array ports_of(const Service& service, const Pod* pod) {
  json::array ports;
  for (const Port& port : service.ports()) {
    const auto number = pod != nullptr ? target_port(port, *pod) : std::nullopt;
    if (!number) continue;
    ports.push_back({{"name", port.name}, {"port", *number}, {"protocol", port.protocol}});
    if (port.app_protocol) ports.back().as_object()["appProtocol"] = port.app_protocol.value();
  }
  return ports;
}

json::value endpoint_of(const Pod& pod, const Service& service, const Cluster& cluster) {
  const bool serves = pod.is_ready() || serves_while_leaving(pod, cluster);
  const bool terminates = pod.is_deleting() || pod.is_withdrawn() || is_leaving(pod, cluster);
  const bool is_ready = (serves && !terminates) || service.publishes_not_ready;
  json::object endpoint{
      {"addresses", json::array(1, json::value(pod.address()))},
      {"conditions", {{"ready", is_ready}, {"serving", serves}, {"terminating", terminates}}},
      {"nodeName", pod.node},
      {"targetRef", {{"kind", "Pod"}, {"namespace", pod.key.ns}, {"name", pod.key.name}, {"uid", pod.uid}}}};
  if (!pod.hostname().empty() && pod.subdomain() == service.key.name) endpoint["hostname"] = pod.hostname();
  return endpoint;
}

json::value part_of(const Service& service, const char* kind, const std::string& name) {
  return dependent_of(service, kind, name, json::value{{"labels", service.labels().value()}});
}

json::value empty_slice(const Service& service, const std::string& name) {
  json::value slice = part_of(service, "EndpointSlice", name);
  labels_in(slice)[manifests::kServiceNameLabel] = service.key.name;
  labels_in(slice)[kManagerLabel] = "podkeeper";
  return slice;
}

json::value slice_of(const Service& service, const Pods& pods, std::size_t first, const Cluster& cluster) {
  const json::array ports = ports_of(service, pods.empty() ? nullptr : pods.front());
  const std::string suffix = short_hash(to_text(ports) + std::to_string(first) + service.uid).substr(0, 8);
  json::value slice = empty_slice(service, service.key.name + "-" + suffix);
  json::array endpoints;
  json::object withdrawn;
  for (std::size_t index = first; index < std::min(pods.size(), first + kEndpointsInASlice); ++index) {
    endpoints.push_back(endpoint_of(*pods[index], service, cluster));
    if (pods[index]->is_withdrawn())
      withdrawn[pods[index]->uid] = pods[index]->condition(api::kWithdrawnCondition).reason;
  }
  if (!withdrawn.empty()) annotations_in(slice)[kWithdrawnAnnotation] = to_text(withdrawn);
  slice.as_object().insert({{"addressType", "IPv4"}, {"endpoints", std::move(endpoints)}, {"ports", ports}});
  return slice;
}

// Whoever may write a pod's status must not thereby lead a Service to a node's loopback, or to a cloud's metadata.
bool has_usable_address(const Pod& pod) {
  const auto address = Ipv4::parse(pod.address());
  return address && !((address->is_loopback() || pod.address().starts_with("169.254.")) &&
                      manifests::has_own_address(pod.document));
}

// Pods whose named ports have different numbers cannot share a slice.
std::vector<json::value> slices_for(const Service& service, const ClusterView& view, Plan& plan) {
  const Cluster& cluster = view.cluster;
  if (!service.selector || service.is_external_name) return {};
  Pods members = cluster.list<Pod>(service.key.ns);
  std::erase_if(members, [&](const Pod* pod) {
    return !service.selects(*pod) || pod->is_finished() || pod->is_force_deleted() || !has_usable_address(*pod);
  });
  std::map<std::string, Pods> by_ports;
  for (const Pod* pod : members) by_ports[to_text(ports_of(service, pod))].push_back(pod);
  std::vector<json::value> slices;
  if (members.empty()) slices.push_back(slice_of(service, {}, 0, cluster));
  for (auto& [ports, pods] : by_ports) {
    // So that a new pod changes the last slice alone.
    std::ranges::sort(pods, {}, &StoredObject::uid);
    for (std::size_t first = 0; first < pods.size(); first += kEndpointsInASlice)
      slices.push_back(slice_of(service, pods, first, cluster));
  }
  if (const auto since = held_since(service, members, view, plan)) {
    for (json::value& slice : slices) annotations_in(slice)[kHeldSinceAnnotation] = format_rfc3339_nano(*since);
  }
  return slices;
}

// Until a new leader knows where the coordinators are, the slices stay as they were.
std::vector<json::value> api_slices(const Service& service, const ClusterView& view) {
  std::vector<json::value> slices;
  for (const json::object& content : api_endpoints(view.settings.coordinators)) {
    const std::string suffix = slices.empty() ? "" : "-" + std::to_string(slices.size());
    json::value& slice = slices.emplace_back(empty_slice(service, service.key.name + suffix));
    slice.as_object().insert(content.begin(), content.end());
  }
  if (!view.settings.coordinators.empty()) return slices;
  for (const EndpointSlice* slice : view.cluster.slices_of(service.key)) slices.push_back(slice->document);
  return slices;
}

void explain_missing_ports(const Service& service, const Cluster& cluster, Plan& plan) {
  for (const Port& port : service.ports()) {
    if (port.target.integer()) continue;
    Pods pods = cluster.list<Pod>(service.key.ns);
    std::erase_if(pods, [&](const Pod* pod) { return !service.selects(*pod); });
    if (pods.empty() || std::ranges::any_of(pods, [&](const Pod* pod) { return target_port(port, *pod).has_value(); }))
      continue;
    plan.explain("NoSuchPort", fmt::format("None of its pods has a {} port named {}; see its targetPort", port.protocol,
                                           quote(port.target.text())));
  }
}

json::value endpoints_for(const Service& service, const Cluster& cluster) {
  json::value document = part_of(service, "Endpoints", service.key.name);
  for (const EndpointSlice* slice : cluster.slices_of(service.key)) {
    json::object subset;
    for (const Endpoint& endpoint : slice->endpoints()) {
      if (!endpoint.is_ready && endpoint.is_terminating) continue;
      json::object address{{"ip", endpoint.address}};
      for (const char* field : {"hostname", "nodeName", "targetRef"}) {
        if (endpoint.source[field]) address[field] = endpoint.source[field].value();
      }
      array_at(subset, endpoint.is_ready ? "addresses" : "notReadyAddresses").push_back(std::move(address));
    }
    if (subset.empty()) continue;
    if (slice->ports()) subset["ports"] = slice->ports().value();
    array_at(document.as_object(), "subsets").push_back(std::move(subset));
  }
  return document;
}

Plan control_service(const StoredObject& object, const ClusterView& view) {
  const auto& service = as<Service>(object);
  Plan plan;
  const StoredObject* ns = view.cluster.find_namespace(service.key.ns);
  // Its slices would be collected as fast as they were made.
  if (ns == nullptr || ns->is_deleting() || service.has_finalizer(kForegroundFinalizer)) return plan;
  std::vector<json::value> wanted = service.is_for_api() ? api_slices(service, view) : slices_for(service, view, plan);
  // The Endpoints are made from the stored slices. A change to those runs this controller again.
  if (!service.is_external_name) wanted.push_back(endpoints_for(service, view.cluster));
  // An earlier Service of this name may have left slices behind.
  StoredObjects parts = view.cluster.dependents(service.uid);
  std::ranges::copy(view.cluster.slices_of(service.key), std::back_inserter(parts));
  for (const StoredObject* part : parts) {
    const bool is_ours = part->kind.is_read_only() || part->labels()[kManagerLabel].text() == "podkeeper";
    if (is_ours && std::ranges::count(wanted, part->key, ObjectKey::of) == 0) plan.erase(*part);
  }
  for (json::value& document : wanted) plan.put(std::move(document));
  explain_missing_ports(service, view.cluster, plan);
  control_load_balancer(service, view.cluster, plan);
  return plan;
}

ApiResult<void> admit_service(const Admission& service) {
  mark_load_balancer(service);
  return allocate_addresses(service);
}

void wake_selecting_services(const Change& change, const ClusterView& view, Wakes& wakes) {
  for (const Service* service : view.cluster.list<Service>(change.object().key.ns)) {
    if (service->selects(change.object()) || (change.before && service->selects(*change.before))) wakes.add(service);
  }
}

void wake_service_of_slice(const Change& change, const ClusterView& view, Wakes& wakes) {
  for (const StoredObjectPtr& slice : {change.before, change.after}) {
    if (slice) wakes.add(view.cluster.find(as<EndpointSlice>(*slice).service()));
  }
}

void wake_services_for_node(const Change& change, const ClusterView& view, Wakes& wakes) {
  if (is_node_change(change) || as<Node>(*change.before).address() != as<Node>(*change.after).address())
    wakes.add(view.cluster.list<Service>());
}

}  // namespace

extern constinit const KindHandler kServiceHandler{
    .kind = "Service",
    .make = make_as<Service>,
    .prepare_update = drop_stale_allocations,
    .admit = admit_service,
    .control = control_service,
    .triggers = {{"Pod", wake_selecting_services},
                 {"EndpointSlice", wake_service_of_slice},
                 {"Node", wake_services_for_node},
                 {"Service", wake_waiting_balancers}},
};

}  // namespace podkeeper::coordinator
