#include "cli/pod_query.h"

#include <map>

#include <fmt/core.h>

#include "base/json_fields.h"
#include "base/state_file.h"
#include "cli/agent_client.h"

namespace podkeeper::cli {
namespace {

using agent::PodListing;

JsonView metadata(const PodListing& pod) { return JsonView{pod.document}["metadata"]; }

bool is_named(const PodListing& pod, std::string_view name) {
  return pod.name == name || metadata(pod)["name"].text() == name;
}

// While one version replaces another, the old one is the pod until it has stopped.
int precedence(const PodListing& pod) {
  if (pod.gone) return 0;
  if (!metadata(pod)["deletionTimestamp"]) return 2;
  return std::ranges::any_of(pod.containers, &agent::ContainerState::alive) ? 3 : 1;
}

Error not_found(const std::string& name, const std::string& space, const std::vector<PodListing>& pods) {
  std::vector<std::string_view> names;
  for (const PodListing& pod : pods) {
    if (pod.gone) continue;
    if (is_named(pod, name) && metadata(pod)["namespace"].text() != space) {
      return {"pod " + quote(name) + " not found in namespace " + space + "; try -n " +
              metadata(pod)["namespace"].string()};
    }
    if (pod.name != name) names.push_back(pod.name);
  }
  return {"pod " + quote(name) + " not found" + suggestion(name, names)};
}

// While the init containers are at work; nothing after that.
std::optional<Cell> init_status(JsonView status) {
  const auto conditions = status["conditions"].items();
  const auto is_unmet = [](JsonView condition) {
    return condition["type"].text() == "Initialized" && condition["status"].text() == "False";
  };
  if (std::ranges::none_of(conditions, is_unmet)) return std::nullopt;
  const auto containers = status["initContainerStatuses"].items();
  const auto current = std::ranges::find_if(
      containers, [](JsonView container) { return !container["ready"].is_true() && !container["started"].is_true(); });
  const JsonView state = current == containers.end() ? JsonView{} : (*current)["state"];
  const std::string reason = (state["waiting"] ? state["waiting"] : state["terminated"])["reason"].string();
  if (!reason.empty() && reason != "PodInitializing" && reason != "ContainerCreating")
    return Cell{"Init:" + reason, Colour::kRed};
  return Cell{fmt::format("Init:{}/{}", current - containers.begin(), containers.size()), Colour::kYellow};
}

}  // namespace

Result<PodQuery> PodQuery::parse(const Arguments& arguments) {
  auto selector = manifests::Selector::parse(arguments.selector);
  if (!selector) return selector.error();
  PodQuery query{.space = arguments.all_spaces ? "" : arguments.space, .selector = std::move(*selector)};
  for (const std::string& operand : arguments.operands) {
    const auto parts = split(operand, '/');
    const bool names_type = parts.size() > 1 || &operand == &arguments.operands.front();
    const std::string type = lower_case(parts.front());
    if (names_type && type != "pods" && type != "pod" && type != "po" && type != "all") {
      return Error{"unknown resource type " + quote(parts.front()) +
                   "; this node has pods, as in `podkeeper get pods`"};
    }
    if (parts.size() > 1 || !names_type) query.names.emplace_back(parts.back());
  }
  return query;
}

bool PodQuery::matches(const PodListing& pod) const {
  return (space.empty() || metadata(pod)["namespace"].text() == space) && selector.matches(metadata(pod)["labels"]) &&
         (names.empty() || std::ranges::any_of(names, [&](const std::string& name) { return is_named(pod, name); }));
}

Result<std::vector<PodListing>> PodQuery::select(const std::vector<PodListing>& pods) const {
  std::map<std::pair<std::string, std::string>, const PodListing*> chosen;
  for (const PodListing& pod : pods) {
    if (!matches(pod) || (pod.gone && (!include_gone || names.empty()))) continue;
    const PodListing*& best = chosen[{metadata(pod)["namespace"].string(), pod.name}];
    if (best == nullptr || precedence(pod) > precedence(*best)) best = &pod;
  }
  std::vector<PodListing> selected;
  selected.reserve(chosen.size());
  for (const auto& [key, pod] : chosen) selected.push_back(*pod);
  for (const std::string& name : names) {
    if (std::ranges::none_of(selected, [&](const PodListing& pod) { return is_named(pod, name); }))
      return not_found(name, space, pods);
  }
  return selected;
}

std::vector<JsonView> container_statuses(const PodListing& pod) {
  const JsonView status = JsonView{pod.document}["status"];
  std::vector<JsonView> statuses = status["initContainerStatuses"].items();
  std::ranges::copy(status["containerStatuses"].items(), std::back_inserter(statuses));
  return statuses;
}

Result<ContainerChoice> ContainerChoice::find(const std::vector<PodListing>& pods, const Arguments& arguments,
                                              std::string_view name) {
  const PodQuery query{.names = {std::string{split(arguments.operands.front(), '/').back()}},
                       .space = arguments.space,
                       .include_gone = true};
  const auto selected = query.select(pods);
  if (!selected) return selected.error();
  const PodListing& pod = selected->front();
  std::vector<std::string_view> names;
  for (const JsonView status : container_statuses(pod)) names.push_back(status["name"].text());

  if (name.empty()) name = metadata(pod)["annotations"]["kubectl.kubernetes.io/default-container"].text();
  if (name.empty()) {
    name = JsonView{pod.document}["spec"]["containers"].items().at(0)["name"].text();
    if (names.size() > 1) print_error("Defaulted container " + quote(name) + " out of: " + join(names, ", ") + "\n");
  }
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return Error{"the pod has no container " + quote(name) + "; it has " + join(names, ", ")};
  return ContainerChoice{pod, static_cast<std::size_t>(found - names.begin())};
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

Result<agent::Reply> live_or_recorded_pods(const agent::StateDir& state) {
  auto live = AgentClient::ask(state, agent::Verb::kPods);
  if (live || live.error().code != ECONNREFUSED) return live;
  const std::string node_name = JsonView{read_state_file(state.last_good_settings()).value_or({})}["nodeName"].string();
  agent::Reply recorded;
  for (const std::string& uid : list_directory(state.pods()).value_or({})) {
    auto pod = from_json<agent::Pod>(read_state_file(state.pod_record(uid)).value_or({}));
    if (pod.uid != uid || !pod.manifest.document.is_object()) continue;
    pod.derive_spec({});
    recorded.pods.push_back(listing_of(pod, node_name, ""));
  }
  if (recorded.pods.empty()) return live;
  print_error("The agent is not running; this is what it last recorded.\n");
  return recorded;
}

Cell status_cell(const PodListing& pod) {
  const JsonView status = JsonView{pod.document}["status"];
  if (pod.gone) return {"Removed", Colour::kFaint};
  if (metadata(pod)["deletionTimestamp"]) return {"Terminating", Colour::kYellow};
  if (status["reason"]) return {status["reason"].text(), Colour::kYellow};
  for (const JsonView condition : status["conditions"].items()) {
    if (condition["type"].text() == "DisruptionTarget") return {"Terminating", Colour::kYellow};
  }
  if (auto init = init_status(status)) return std::move(*init);
  for (const JsonView container : status["containerStatuses"].items()) {
    const JsonView state = container["state"];
    const std::string_view reason = (state["waiting"] ? state["waiting"] : state["terminated"])["reason"].text();
    if (reason == "ContainerCreating" || reason == "PodInitializing") return {reason, Colour::kYellow};
    if (!reason.empty() && reason != "Completed") return {reason, Colour::kRed};
  }
  return status["phase"].text() == "Succeeded" ? Cell{"Completed"} : Cell{status["phase"].text(), Colour::kGreen};
}

std::string age_of(JsonView time) { return format_age(wall_now() - parse_rfc3339(time.text()).value_or(wall_now())); }

std::string format_problems(const std::vector<agent::FileProblem>& problems) {
  std::string text;
  for (const auto& [file, diagnostic] : problems) text += "  " + diagnostic.format(file) + "\n";
  return text;
}

std::vector<agent::FileProblem> errors_among(std::vector<agent::FileProblem> problems) {
  std::erase_if(problems, [](const agent::FileProblem& problem) {
    return problem.diagnostic.severity == manifests::Severity::kWarning;
  });
  return problems;
}

}  // namespace podkeeper::cli
