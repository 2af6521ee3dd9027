// Keeps a Service's EndpointSlices, and its Endpoints as a view of them.
#include <fmt/core.h>

#include "api/node/node_protocol.h"
#include "base/json_fields.h"
#include "coordinator/engine/registry.h"
#include "coordinator/kinds/controllers.h"
#include "coordinator/rules/node_health.h"
#include "coordinator/rules/pod_sets.h"
#include "coordinator/rules/services.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kEndpointsInASlice = 100;
constexpr std::string_view kManagerLabel = "endpointslice.kubernetes.io/managed-by";
// On a slice: the standing of each pod that is withdrawn, by its uid, as JSON. Its conditions cannot say that.
constexpr std::string_view kWithdrawnAnnotation = "podkeeper/withdrawn";

std::optional<std::int64_t> target_port(JsonView port, const StoredObject& pod) {
  if (const auto number = port["targetPort"].integer()) return number;
  for (const JsonView container : manifests::containers_of(pod.document)) {
    const JsonView named = container["ports"].item_with("name", port["targetPort"].text());
    if (named["protocol"].text() == port["protocol"].text()) return named["containerPort"].integer();
  }
  return std::nullopt;
}

json::array ports_of(const StoredObject& service, const StoredObject* pod) {
  json::array ports;
  for (const JsonView port : service.spec()["ports"].items()) {
    const auto number = pod != nullptr ? target_port(port, *pod) : std::nullopt;
    if (!number) continue;
    ports.push_back({{"name", port["name"].text()}, {"port", *number}, {"protocol", port["protocol"].text()}});
    if (port["appProtocol"]) ports.back().as_object()["appProtocol"] = port["appProtocol"].value();
  }
  return ports;
}

json::value endpoint_of(const StoredObject& pod, const StoredObject& service, const Cluster& cluster) {
  const bool serves = pod.is_ready() || serves_while_leaving(pod, cluster);
  const bool terminates = pod.is_deleting() || is_withdrawn(pod) || is_leaving(pod, cluster);
  const bool is_ready = (serves && !terminates) || service.spec()["publishNotReadyAddresses"].is_true();
  json::object endpoint{
      {"addresses", json::array(1, pod.status()["podIP"].value())},
      {"conditions", {{"ready", is_ready}, {"serving", serves}, {"terminating", terminates}}},
      {"nodeName", pod.node},
      {"targetRef", {{"kind", "Pod"}, {"namespace", pod.key.ns}, {"name", pod.key.name}, {"uid", pod.uid}}}};
  if (pod.spec()["hostname"] && pod.spec()["subdomain"].text() == service.key.name)
    endpoint["hostname"] = pod.spec()["hostname"].value();
  return endpoint;
}

json::value part_of(const StoredObject& service, std::string_view kind, const std::string& name) {
  json::value document = dependent_of(service, kind, json::value{{"labels", service.labels().value()}});
  object_at(document, "metadata")["name"] = name;
  return document;
}

json::value slice_of(const StoredObject& service, const StoredObjects& pods, std::size_t first,
                     const Cluster& cluster) {
  const json::array ports = ports_of(service, pods.empty() ? nullptr : pods.front());
  const std::string suffix = short_hash(to_text(ports) + std::to_string(first) + service.uid).substr(0, 8);
  json::value slice = part_of(service, "EndpointSlice", service.key.name + "-" + suffix);
  json::object& labels = object_at(object_at(slice, "metadata"), "labels");
  labels[manifests::kServiceNameLabel] = service.key.name;
  labels[kManagerLabel] = "podkeeper";
  json::array endpoints;
  json::object withdrawn;
  for (std::size_t index = first; index < std::min(pods.size(), first + kEndpointsInASlice); ++index) {
    endpoints.push_back(endpoint_of(*pods[index], service, cluster));
    if (is_withdrawn(*pods[index]))
      withdrawn[pods[index]->uid] = pods[index]->condition(api::kWithdrawnCondition)["reason"].text();
  }
  if (!withdrawn.empty())
    object_at(object_at(slice, "metadata"), "annotations")[kWithdrawnAnnotation] = to_text(withdrawn);
  slice.as_object().insert({{"addressType", "IPv4"}, {"endpoints", std::move(endpoints)}, {"ports", ports}});
  return slice;
}

// Pods whose named ports have different numbers cannot share one.
std::vector<json::value> slices_for(const StoredObject& service, const Cluster& cluster) {
  if (!service.spec()["selector"] || service.spec()["type"].text() == "ExternalName") return {};
  std::map<std::string, StoredObjects> by_ports;
  for (const StoredObject* pod : cluster.list("Pod", service.key.ns)) {
    if (selects(service, *pod) && !pod->is_finished() && !pod->is_written_off() &&
        Ipv4::parse(pod->status()["podIP"].text()))
      by_ports[to_text(ports_of(service, pod))].push_back(pod);
  }
  if (by_ports.empty()) return {slice_of(service, {}, 0, cluster)};
  std::vector<json::value> slices;
  for (auto& [ports, pods] : by_ports) {
    // So that a new pod changes the last slice alone.
    std::ranges::sort(pods, {}, &StoredObject::uid);
    for (std::size_t first = 0; first < pods.size(); first += kEndpointsInASlice)
      slices.push_back(slice_of(service, pods, first, cluster));
  }
  return slices;
}

void explain_missing_ports(const StoredObject& service, const Cluster& cluster, Plan& plan) {
  for (const JsonView port : service.spec()["ports"].items()) {
    if (port["targetPort"].integer()) continue;
    StoredObjects pods = cluster.list("Pod", service.key.ns);
    std::erase_if(pods, [&](const StoredObject* pod) { return !selects(service, *pod); });
    if (pods.empty() ||
        std::ranges::any_of(pods, [&](const StoredObject* pod) { return target_port(port, *pod).has_value(); }))
      continue;
    plan.explain("NoSuchPort", fmt::format("None of its pods has a {} port named {}; see its targetPort",
                                           port["protocol"].text(), quote(port["targetPort"].text())));
  }
}

// An endpoint that does not say is ready.
bool is_ready(JsonView endpoint) { return endpoint["conditions"]["ready"].value() != false; }

json::value endpoints_for(const StoredObject& service, const Cluster& cluster) {
  json::value document = part_of(service, "Endpoints", service.key.name);
  for (const StoredObject* slice : cluster.slices_of(service.key)) {
    json::object subset;
    for (const JsonView endpoint : (*slice)["endpoints"].items()) {
      if (!is_ready(endpoint) && endpoint["conditions"]["terminating"].is_true()) continue;
      json::object address{{"ip", endpoint["addresses"].strings().at(0)}};
      for (const char* field : {"hostname", "nodeName", "targetRef"}) {
        if (endpoint[field]) address[field] = endpoint[field].value();
      }
      array_at(subset, is_ready(endpoint) ? "addresses" : "notReadyAddresses").push_back(std::move(address));
    }
    if (subset.empty()) continue;
    if ((*slice)["ports"]) subset["ports"] = (*slice)["ports"].value();
    array_at(document.as_object(), "subsets").push_back(std::move(subset));
  }
  return document;
}

void add_endpoints(const StoredObject& slice, const Cluster& cluster, api::Service& view) {
  std::vector<int> ports;
  for (const api::ServicePort& wanted : view.ports) {
    const JsonView port = slice["ports"].item_with("name", wanted.name);
    ports.push_back(port["protocol"].text() == wanted.protocol ? static_cast<int>(number_in(port["port"])) : 0);
  }
  const json::value withdrawn = parse_json(slice.annotation(kWithdrawnAnnotation).text()).value_or({});
  for (const JsonView endpoint : slice["endpoints"].items()) {
    const bool terminates = endpoint["conditions"]["terminating"].is_true();
    if (!is_ready(endpoint) && !(terminates && endpoint["conditions"]["serving"].is_true())) continue;
    const std::string_view uid = endpoint["targetRef"]["uid"].text();
    const StoredObject* pod = cluster.find_uid(uid);
    api::EndpointState going = api::EndpointState::kLeaving;
    from_json(JsonView{withdrawn}[uid], going);
    view.endpoints.push_back(
        {endpoint["addresses"].strings().at(0), ports, terminates ? going : api::EndpointState::kReady,
         endpoint["hostname"].string(), endpoint["nodeName"].string(),
         std::string{pod != nullptr && pod->is_mirror() ? pod->annotation(api::kMirrorAnnotation).text() : uid}});
  }
}

}  // namespace

bool selects(const StoredObject& service, const StoredObject& pod) {
  const json::object* selector = service.spec()["selector"].value().if_object();
  return selector != nullptr && std::all_of(selector->begin(), selector->end(), [&](const auto& label) {
           return pod.labels()[label.key()].value() == label.value();
         });
}

bool is_withdrawn(const StoredObject& pod) {
  return pod.condition(api::kWithdrawnCondition)["status"].text() == "True";
}

api::Service view_of(const StoredObject& service, const Cluster& cluster) {
  const JsonView spec = service.spec();
  api::Service view{.key = service.key,
                    .address = spec["clusterIP"].text() == "None" ? "" : spec["clusterIP"].string(),
                    .external_name = spec["type"].text() == "ExternalName" ? spec["externalName"].string() : "",
                    .external_addresses = spec["externalIPs"].strings(),
                    .is_sticky = spec["sessionAffinity"].text() == "ClientIP",
                    .publishes_all = spec["publishNotReadyAddresses"].is_true(),
                    .keeps_internal_local = spec["internalTrafficPolicy"].text() == "Local",
                    .keeps_external_local = spec["externalTrafficPolicy"].text() == "Local"};
  for (const JsonView port : spec["ports"].items()) {
    view.ports.push_back({port["name"].string(), port["protocol"].string(), static_cast<int>(number_in(port["port"])),
                          static_cast<int>(number_in(port["nodePort"]))});
  }
  for (const StoredObject* slice : cluster.slices_of(service.key)) add_endpoints(*slice, cluster, view);
  return view;
}

Plan control_service(const StoredObject& service, const ClusterView& view) {
  Plan plan;
  const StoredObject* ns = view.cluster.find({"Namespace", "", service.key.ns});
  // They would be collected as fast as they were made.
  if (ns == nullptr || ns->is_deleting() || service.has_finalizer(kForegroundFinalizer)) return plan;
  std::vector<json::value> wanted = slices_for(service, view.cluster);
  // From the slices as they are, whose change brings on the next look.
  if (service.spec()["type"].text() != "ExternalName") wanted.push_back(endpoints_for(service, view.cluster));
  // A namesake may have left some behind.
  StoredObjects parts = view.cluster.slices_of(service.key);
  std::ranges::copy(view.cluster.dependents(service.uid), std::back_inserter(parts));
  for (const StoredObject* part : parts) {
    const bool is_ours = part->key.kind == "Endpoints" || part->labels()[kManagerLabel].text() == "podkeeper";
    if (is_ours && std::ranges::count(wanted, part->key, ObjectKey::of) == 0) plan.erase(*part);
  }
  for (json::value& document : wanted) plan.put(std::move(document));
  explain_missing_ports(service, view.cluster, plan);
  return plan;
}

}  // namespace podkeeper::coordinator
