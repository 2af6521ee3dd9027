#include "cli/clients/pod_query.h"

#include "api/kube/paths.h"
#include "base/json_fields.h"
#include "base/os/state_file.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/coordinator_client.h"
#include "manifests/values/resources.h"
#include "runtime/client/pod_entry.h"

namespace podkeeper::cli {
namespace {

JsonView metadata(const PodListing& pod) { return JsonView{pod.document}["metadata"]; }

bool is_named(const PodListing& pod, std::string_view name) {
  return pod.name == name || metadata(pod)["name"].text() == name;
}

// During an edit, commands show the old version of a pod until it has stopped.
int precedence(const PodListing& pod) {
  if (pod.gone) return 0;
  if (!metadata(pod)["deletionTimestamp"]) return 2;
  return std::ranges::any_of(pod.containers, &agent::ContainerState::running) ? 3 : 1;
}

Error not_found(const std::string& name, const std::string& ns, const std::vector<PodListing>& pods) {
  std::vector<std::string_view> names;
  for (const PodListing& pod : pods) {
    if (pod.gone) continue;
    if (is_named(pod, name) && metadata(pod)["namespace"].text() != ns) {
      return {"pod " + quote(name) + " not found in namespace " + ns + "; try -n " +
              metadata(pod)["namespace"].string()};
    }
    if (pod.name != name) names.push_back(pod.name);
  }
  return {"pod " + quote(name) + " not found" + suggestion(name, names)};
}

// `logs` and `exec` use the lowest-ranked pod of a set or a Service.
auto rank(const PodListing& pod) {
  const JsonView status = JsonView{pod.document}["status"];
  return std::tuple{static_cast<bool>(metadata(pod)["deletionTimestamp"]),
                    status["conditions"].item_with("type", "Ready")["status"].text() != "True",
                    status["phase"].text() != "Running", metadata(pod)["creationTimestamp"].text()};
}

Result<std::vector<PodListing>> pods_selected_by(const Selection& selection, const std::vector<PodListing>& pods,
                                                 const Arguments& arguments) {
  const bool is_set = selection.kind->selects_own_pods();
  if (!is_set && !selection.kind->routes_to_pods)
    return Error{quote(arguments.operands.front()) +
                 " is not a pod, a set, a Job or a Service; see `podkeeper get pods`"};
  const auto objects = CoordinatorClient{arguments.state}.fetch(selection, arguments);
  if (!objects) return objects.error();
  const json::value& written = JsonView{objects->front()}["spec"]["selector"].value();
  const auto selector = manifests::Selector::of(is_set ? written : json::value{{"matchLabels", written}});
  auto found = PodQuery{.ns = arguments.ns, .selector = selector}.select(pods).value_or({});
  // No set adopts a pod of a directory, whatever its labels.
  if (is_set) std::erase_if(found, [](const PodListing& pod) { return !metadata(pod)["ownerReferences"]; });
  if (found.empty() || selector.empty())
    return Error{title_of(ObjectKey::of(objects->front())) + " has no pod; `podkeeper describe` may say why"};
  std::ranges::stable_sort(found, {}, rank);
  if (found.size() > 1)
    print_error("Found " + counted(found.size(), "pod") + ", using pod/" + printable(found.front().name) + "\n");
  return found;
}

// The command uses the first pod.
Result<std::vector<PodListing>> target_pods(const std::vector<PodListing>& pods, const Arguments& arguments) {
  if (!arguments.pod_uid.empty()) {
    const auto found = std::ranges::find(pods, arguments.pod_uid, uid_of);
    if (found == pods.end()) return Error{"this node no longer has the pod"};
    return std::vector{*found};
  }
  const std::string& operand = arguments.operands.front();
  const auto selections =
      parse_selections({.operands = {operand.find('/') == std::string::npos ? "pod/" + operand : operand}});
  if (!selections) return selections.error();
  const Selection& selection = selections->back();
  if (!selection.kind->is_pod()) return pods_selected_by(selection, pods, arguments);
  return PodQuery{.names = selection.names, .ns = arguments.ns, .include_gone = true}.select(pods);
}

}  // namespace

Result<PodQuery> PodQuery::parse(const Arguments& arguments, std::vector<std::string> names) {
  auto selector = manifests::Selector::parse(arguments.selector);
  if (!selector) return selector.error();
  return PodQuery{std::move(names), arguments.all_namespaces ? "" : arguments.ns, std::move(*selector)};
}

bool PodQuery::matches(const PodListing& pod) const {
  return (ns.empty() || metadata(pod)["namespace"].text() == ns) && selector.matches(metadata(pod)["labels"]) &&
         (names.empty() || std::ranges::any_of(names, [&](const std::string& name) { return is_named(pod, name); }));
}

Result<std::vector<PodListing>> PodQuery::select(const std::vector<PodListing>& pods) const {
  std::map<std::pair<std::string, std::string>, const PodListing*> chosen;
  for (const PodListing& pod : pods) {
    if (!matches(pod) || (pod.gone && (!include_gone || names.empty()))) continue;
    const PodListing*& best = chosen[{metadata(pod)["namespace"].string(), metadata(pod)["name"].string()}];
    if (best == nullptr || precedence(pod) > precedence(*best)) best = &pod;
  }
  std::vector<PodListing> selected;
  selected.reserve(chosen.size());
  for (const auto& [key, pod] : chosen) selected.push_back(*pod);
  for (const std::string& name : names) {
    if (std::ranges::none_of(selected, [&](const PodListing& pod) { return is_named(pod, name); }))
      return not_found(name, ns, pods);
  }
  return selected;
}

std::vector<JsonView> container_statuses(const PodListing& pod) {
  std::vector<JsonView> statuses = manifests::containers_of(pod.document);
  for (JsonView& each : statuses) each = manifests::container_status(pod.document, each["name"].text());
  return statuses;
}

Result<PodListing> find_pod(const std::vector<PodListing>& pods, const Arguments& arguments) {
  const auto selected = target_pods(pods, arguments);
  if (!selected) return selected.error();
  return selected->front();
}

Result<UniqueFd> enter_network_of(const PodListing& pod, const StateDir& state) {
  if (std::ranges::none_of(pod.containers, &agent::ContainerState::running))
    return Error{"pod " + quote(pod.name) + " has no running container"};
  return runtime::enter_pod_network(state.shim_socket(uid_of(pod)), manifests::has_own_address(pod.document));
}

Result<ContainerChoice> ContainerChoice::find(const std::vector<PodListing>& pods, const Arguments& arguments,
                                              std::string_view name) {
  const auto selected = find_pod(pods, arguments);
  if (!selected) return selected.error();
  const PodListing& pod = *selected;
  std::vector<std::string_view> names;
  for (const JsonView container : manifests::containers_of(pod.document)) names.push_back(container["name"].text());

  if (name.empty()) name = metadata(pod)["annotations"]["kubectl.kubernetes.io/default-container"].text();
  if (name.empty()) {
    name = JsonView{pod.document}["spec"]["containers"].items().at(0)["name"].text();
    if (names.size() > 1) print_error("Defaulted container " + quote(name) + " out of: " + join(names, ", ") + "\n");
  }
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return Error{"the pod has no container " + quote(name) + "; it has " + join(names, ", ")};
  return ContainerChoice{pod, static_cast<std::size_t>(found - names.begin())};
}

api::Request ContainerChoice::request_for(std::string_view subresource) const {
  return {.path = api::object_path(ObjectKey::of(pod.document)) + "/" + std::string{subresource},
          .query = {{"container", name()}}};
}

std::string ContainerChoice::why_waiting() const {
  const JsonView waiting = status()["state"]["waiting"];
  return waiting ? ": " + waiting[waiting["message"] ? "message" : "reason"].string() : "";
}

const PodListing* replaced_version(const PodListing& pod, const std::vector<PodListing>& all) {
  const auto found = std::ranges::find_if(all, [&](const PodListing& other) {
    return other.gone && !pod.gone && other.name == pod.name &&
           metadata(other)["namespace"].text() == metadata(pod)["namespace"].text();
  });
  return found == all.end() ? nullptr : &*found;
}

Result<agent::Reply> live_or_recorded_pods(const StateDir& state) {
  auto live = AgentClient::ask(state, Verb::kPods);
  if (live || !live.error().is(ErrorKind::kNotRunning)) return live;
  const std::string node_name = JsonView{read_state_file(state.last_good_settings()).value_or({})}["nodeName"].string();
  agent::Reply recorded{.node = {.name = node_name}};
  for (const std::string& uid : list_directory(state.pods()).value_or({})) {
    auto record = agent::PodRecord::decode(read_state_file(state.pod_record(uid)).value_or({}));
    if (record.uid != uid || !record.manifest.document.is_object()) continue;
    recorded.pods.push_back(listing_of(agent::Pod{std::move(record), {}}, node_name, ""));
  }
  if (recorded.pods.empty()) return live;
  print_error("The agent is not running; this is what it last recorded.\n");
  return recorded;
}

std::optional<PodListing> cluster_listing(JsonView document, const std::string& own_node) {
  const JsonView annotations = document["metadata"]["annotations"];
  if (annotations[api::kMirrorAnnotation] && document["spec"]["nodeName"].text() == own_node) return std::nullopt;
  return PodListing{document.value(), document["metadata"]["name"].string(),
                    annotations[api::kFileAnnotation].string()};
}

Result<agent::Reply> with_cluster_pods(Result<agent::Reply> own, const Arguments& arguments, Detail detail) {
  if (!arguments.pod_uid.empty()) return own;
  CoordinatorClient coordinator{arguments.state};
  const auto list =
      coordinator.ask({.path = api::object_path({"Pod", arguments.all_namespaces ? "" : arguments.ns})}, kShortTimeout);
  if (!list && own && own->node.is_in_cluster)
    print_error("Only this node's pods are known: " + printable(list.error().message) + "\n");
  if (!list) return own || list.error().is(ErrorKind::kNotRunning) ? own : list.error();
  agent::Reply reply = own.value_or({});
  std::map<std::string, std::size_t> places;
  for (const PodListing& pod : reply.pods) places.emplace(uid_of(pod), places.size());
  for (const JsonView document : JsonView{*list}["items"].items()) {
    auto listing = cluster_listing(document, reply.node.name);
    const auto place = places.find(document["metadata"]["uid"].string());
    if (listing && (place == places.end() || detail == Detail::kAsInCluster))
      (place == places.end() ? reply.pods.emplace_back() : reply.pods[place->second]) = std::move(*listing);
  }
  return reply;
}

}  // namespace podkeeper::cli
