#include "tests/simulator/simulated_cluster.h"

#include "api/kube/paths.h"
#include "coordinator/auth/routes.h"
#include "coordinator/engine/apply.h"
#include "coordinator/node_link/registration.h"
#include "coordinator/server/rest_api.h"
#include "tests/support/system.h"

namespace podkeeper::testing {

using coordinator::StoredObject;

manifests::ObjectKey key_of(const std::string& object) {
  const auto parts = split(object, '/');
  const manifests::Kind& kind = *manifests::kind_called(parts.front());
  return {std::string{kind.name}, kind.namespaced ? "default" : "", parts.size() > 1 ? std::string{parts[1]} : ""};
}

json::value simulated_authority() {
  const manifests::ObjectKey key = coordinator::authority_key();
  return {{"kind", key.kind}, {"metadata", {{"name", key.name}}}, {"certificate", "a certificate"}};
}

coordinator::ApiResult<api::Response> serve_operator(coordinator::Registry& registry, const api::Request& request) {
  const auto info = coordinator::describe(request, {"operator", coordinator::User::Role::kRoot});
  coordinator::Writer writer{registry, info.user};
  return serve_object(writer, info, request);
}

SimulatedCluster::SimulatedCluster(const std::string& nodes)
    : registry_{{.node_grace = kLongestPeriod},
                [this] { return now_; },
                1,
                [this](const coordinator::Change& change) {
                  control_.notice(change);
                  authors[change.object().key].push_back(change.author);
                  if (after_each_change) after_each_change();
                }} {
  writer_.add_built_ins();
  for (const std::string_view name : words(nodes)) {
    register_node(writer_, std::string{name}, "");
    report(std::string{name}, {});
  }
  settle();
}

void SimulatedCluster::report(const std::string& node, std::vector<api::PodReport> pods) {
  static const json::value kStatus =
      from_yaml(R"({allocatable: {cpu: 4, memory: 8Gi, pods: 100}, conditions: [{type: Ready, status: 'True'}],
                    nodeInfo: {containerRuntimeVersion: simulated, hostImages: [served]}})");
  const auto receipt =
      take_report(writer_, node, {kStatus, "/volumes", node == "c" ? "" : "/shared", "", {}, std::move(pods)});
  if (!receipt) throw std::runtime_error{receipt.error().message};
}

bool SimulatedCluster::act_as_node(const coordinator::Pod& pod) {
  if (nodes_are_silent || !pod.is_placed || pod.is_finished()) return false;
  if (pod.is_deleting()) {
    if (!stopping_.insert(pod.uid).second) return false;
    timeline_.push_back("stop " + pod.key.name);
    if (!stops_are_held) report(std::string{pod.node}, {{.uid = pod.uid, .gone = true}});
    return true;
  }
  if (pod.status()["startTime"]) return false;
  const bool is_broken = starts_are_slow || at_path(pod.spec(), "containers.0.image").text() == "broken";
  json::value status = from_yaml(std::string{"{phase: Running, conditions: [{type: Ready, status: "} +
                                 (is_broken ? "'False'}]}" : "'True'}]}"));
  status.as_object()["startTime"] = format_rfc3339(now_.wall);
  if (pod.node == refusing_node) status = from_yaml("{phase: Failed, reason: OutOfcpu, message: no room}");
  timeline_.push_back((pod.node == refusing_node ? "refuse " : "start ") + pod.key.name);
  report(std::string{pod.node}, {{pod.uid, status}});
  return true;
}

void SimulatedCluster::settle() {
  for (int turn = 0; turn < 10'000; ++turn) {
    control_.run();
    if (const auto wake = control_.next_wake(); wake && *wake <= now_.monotonic) continue;
    if (std::ranges::none_of(registry_.cluster().list<coordinator::Pod>(),
                             [this](const coordinator::Pod* pod) { return act_as_node(*pod); }))
      return;
  }
  throw std::runtime_error{"the cluster never comes to rest"};
}

void SimulatedCluster::advance(Duration duration) {
  for (const Instant end = now_.monotonic + duration; now_.monotonic < end; settle()) {
    const Duration step = std::min(control_.next_wake().value_or(end), end) - now_.monotonic;
    now_ = {now_.monotonic + step, now_.wall + step};
  }
}

void SimulatedCluster::apply(const std::string& yaml) {
  const auto file = manifests::parse_manifests(yaml);
  if (has_errors(file.diagnostics)) throw std::runtime_error{file.diagnostics.back().format("yaml")};
  for (const manifests::Object& object : file.objects) {
    if (const auto applied = apply_manifest(writer_, object.document); !applied)
      throw std::runtime_error{applied.error().message};
  }
  settle();
}

api::Response SimulatedCluster::request(const std::string& method, const std::string& object, const json::value& body) {
  const api::Request request = api::json_request(method, api::object_path(key_of(object)), body);
  const auto answer = serve_operator(registry_, request);
  settle();
  return answer ? *answer : answer.error().response();
}

void SimulatedCluster::patch(const std::string& object, const std::string& merge_yaml) {
  must(api::document_of(request("PATCH", object, from_yaml(merge_yaml))));
}

void SimulatedCluster::remove(const std::string& object, const std::string& options_yaml) {
  must(api::document_of(request("DELETE", object, from_yaml(options_yaml))));
}

void SimulatedCluster::take_back(const std::string& object) {
  registry_.restore(key_of(object), nullptr, registry_.revision());
  look_at_everything();
}

void SimulatedCluster::look_at_everything() {
  control_.notice_everything();
  settle();
}

void SimulatedCluster::confirm_stop(const std::string& pod) {
  report(field("pod/" + pod, "spec.nodeName"), {{.uid = field("pod/" + pod, "metadata.uid"), .gone = true}});
  settle();
}

void SimulatedCluster::set_status(const std::string& pod, const std::string& status_yaml) {
  json::value status = from_yaml(status_yaml);
  status.as_object()["startTime"] = format_rfc3339(now_.wall);
  report(field("pod/" + pod, "spec.nodeName"), {{field("pod/" + pod, "metadata.uid"), status}});
  settle();
}

const StoredObject* SimulatedCluster::find(const std::string& object) const {
  return registry_.cluster().find(key_of(object));
}

std::string SimulatedCluster::field(const std::string& object, const std::string& path) const {
  return find(object) == nullptr ? "" : at_path(find(object)->document, path).spelling();
}

// Oldest first.
std::vector<std::string> SimulatedCluster::column(const std::string& kind, const std::string& path) const {
  coordinator::StoredObjects items = registry_.cluster().list(key_of(kind).kind);
  std::ranges::sort(items, {}, &StoredObject::uid);
  std::vector<std::string> values;
  for (const StoredObject* item : items) values.push_back(at_path(item->document, path).spelling());
  return values;
}

std::vector<std::string> SimulatedCluster::event_messages(const std::string& reason) const {
  std::vector<std::string> messages;
  for (const StoredObject* event : registry_.cluster().list("Event")) {
    if ((*event)["reason"].text() == reason) messages.push_back((*event)["message"].string());
  }
  return messages;
}

}  // namespace podkeeper::testing
