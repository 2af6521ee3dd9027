#include <fmt/core.h>

#include "api/kube/paths.h"
#include "base/base64.h"
#include "cli/clients/pod_query.h"
#include "cli/commands/get_objects.h"
#include "cli/commands/removals.h"
#include "cli/output/pod_display.h"
#include "manifests/columns/columns.h"
#include "manifests/yaml/yaml_writer.h"

namespace podkeeper::cli {
namespace {

using agent::PodListing;

class Description {
 public:
  // Nothing is printed for no values; each after the first gets a line of its own.
  void field(std::size_t depth, const std::string& name, const std::vector<std::string>& values) {
    constexpr std::size_t kValueColumn = 28;
    std::string label = std::string(2 * depth, ' ') + name + ":";
    for (const std::string& value : values) {
      if (value.empty()) continue;
      text_ += fmt::format("{:{}} {}\n", std::exchange(label, ""), kValueColumn, printable(value));
    }
  }
  void field(std::size_t depth, const std::string& name, JsonView value) {
    if (value) field(depth, name, std::vector{value.spelling()});
  }
  void section(std::size_t depth, std::string_view name) {
    text_ += std::string(2 * depth, ' ') + paint(Colour::kBold, name) + ":\n";
  }
  void append(const std::string& text) { text_ += text; }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

using Lines = std::vector<std::string>;

Lines pairs(JsonView map) {
  Lines lines;
  for (const auto& [key, value] : map.entries()) lines.push_back(fmt::format("{}={}", key, value.text()));
  return lines;
}

void describe_state(Description& out, const std::string& label, JsonView state) {
  for (const auto& [name, details] : state.entries()) {
    out.field(2, label, Lines{static_cast<char>(std::toupper(name.front())) + std::string{name.substr(1)}});
    for (const auto& [key, caption] :
         {std::pair{"reason", "Reason"}, std::pair{"message", "Message"}, std::pair{"exitCode", "Exit Code"},
          std::pair{"startedAt", "Started"}, std::pair{"finishedAt", "Finished"}}) {
      const std::string text = details[key].spelling();
      const auto lines = split(text, '\n');
      out.field(3, caption, Lines{lines.begin(), lines.end()});
    }
  }
}

void describe_hook(Description& out, const std::string& label, const agent::ContainerState& state,
                   std::optional<runtime::HookStatus> runtime::RunStatus::* which) {
  const auto& run = state.current && (*state.current).*which ? state.current : state.previous;
  if (!run || !((*run).*which)) return;
  const runtime::HookStatus& hook = *((*run).*which);
  const std::string unfinished = hook.ended_at ? "Ended with the container" : "Running";
  out.field(2, label, Lines{hook.exit_code ? fmt::format("Exited with code {}", *hook.exit_code) : unfinished});
  const auto lines = split(hook.output, '\n');
  out.field(3, "Output", Lines{lines.begin(), lines.end()});
}

// "configMap: name=app defaultMode=420", for each of its parts that is a map.
std::string summary(JsonView record) {
  Lines parts;
  for (const auto& [type, details] : record.entries()) {
    if (!details.value().is_object()) continue;
    parts.push_back(std::string{type} + (details.entries().empty() ? "" : ":"));
    for (const auto& [key, value] : details.entries()) parts.push_back(fmt::format("{}={}", key, value.spelling()));
  }
  return join(parts, " ");
}

std::string probe_line(JsonView probe) {
  if (!probe) return "";
  const auto number = [&](const char* name) { return probe[name].integer().value_or(0); };
  return fmt::format("{} delay={}s timeout={}s period={}s #success={} #failure={}", summary(probe),
                     number("initialDelaySeconds"), number("timeoutSeconds"), number("periodSeconds"),
                     number("successThreshold"), number("failureThreshold"));
}

// Values from other objects are named, and never shown.
void describe_configuration(Description& out, JsonView container) {
  Lines variables;
  for (const JsonView source : container["envFrom"].items())
    variables.push_back(source["prefix"].string() + "* from " + summary(source));
  for (const JsonView variable : container["env"].items()) {
    const JsonView source = variable["valueFrom"];
    variables.push_back(variable["name"].string() +
                        (source ? " from " + summary(source) : "=" + variable["value"].string()));
  }
  out.field(2, "Environment", variables);
  Lines mounts;
  for (const JsonView mount : container["volumeMounts"].items()) {
    const std::string part = mount["subPath"].string() + mount["subPathExpr"].string();
    mounts.push_back(fmt::format("{} from {}{}{}{}", mount["mountPath"].text(), mount["name"].text(),
                                 part.empty() ? "" : "/", part, mount["readOnly"].is_true() ? " (ro)" : ""));
  }
  out.field(2, "Mounts", mounts);
}

void describe_container(Description& out, JsonView spec, JsonView status, const agent::ContainerState& state,
                        bool is_lost) {
  out.section(1, spec["name"].text());
  out.field(2, "Image", spec["image"]);
  out.field(2, "Image ID", status["imageID"]);
  out.field(2, "Command", spec["command"].strings());
  out.field(2, "Args", spec["args"].strings());
  out.field(2, "Working Dir", spec["workingDir"]);
  describe_state(out, is_lost ? "Last Known State" : "State", status["state"]);
  if (state.running()) out.field(3, "PID", Lines{std::to_string(state.current->pid)});
  describe_state(out, "Last State", status["lastState"]);
  describe_hook(out, "Last PostStart", state, &runtime::RunStatus::post_start);
  describe_hook(out, "Last PreStop", state, &runtime::RunStatus::pre_stop);
  out.field(2, "Ready", Lines{status["ready"].is_true() && !is_lost ? "True" : "False"});
  out.field(2, "Restart Count", status["restartCount"]);
  if (state.current && state.current->dropped_log_bytes > 0) {
    out.field(2, "Dropped Output",
              Lines{fmt::format("{} bytes ({})", state.current->dropped_log_bytes, state.current->log_error)});
  }
  out.field(2, "Limits", pairs(spec["resources"]["limits"]));
  out.field(2, "Requests", pairs(spec["resources"]["requests"]));
  for (const agent::ProbeKind kind : agent::kProbeKinds)
    out.field(2, std::string{agent::kProbeCaptions[kind]}, Lines{probe_line(spec[agent::kProbeFields[kind]])});
  describe_configuration(out, spec);
}

std::string event_table(const std::vector<agent::Event>& events) {
  Table table{"  "};
  table.add({"Type", "Reason", "Age", "Message"});
  for (const agent::Event& event : events) {
    table.add({event.warning ? Cell{"Warning", Colour::kYellow} : Cell{"Normal"}, event.reason,
               format_age(wall_now() - event.time) + (event.count > 1 ? fmt::format(" (x{})", event.count) : ""),
               event.message});
  }
  return events.empty() ? "  <none>\n" : table.take();
}

std::vector<agent::Event> events_in_cluster(CoordinatorClient& coordinator, JsonView object) {
  const std::string uid = api::uid_on_node(object);
  const auto list = coordinator.ask(
      {.path = api::object_path({"Event"}), .query = {{"fieldSelector", "involvedObject.uid=" + uid}}}, kShortTimeout);
  std::vector<agent::Event> events;
  for (const JsonView event : list ? JsonView{*list}["items"].items() : std::vector<JsonView>{}) {
    events.push_back({parse_rfc3339(event["lastTimestamp"].text()).value_or(wall_now()),
                      event["type"].text() == "Warning", event["reason"].string(), event["message"].string(),
                      static_cast<int>(event["count"].integer().value_or(1))});
  }
  return events;
}

std::string endpoints_of(JsonView service, CoordinatorClient& coordinator) {
  auto key = manifests::ObjectKey::of(service);
  key.kind = "Endpoints";
  const auto endpoints = coordinator.ask({.path = api::object_path(key)}, kShortTimeout).value_or({});
  const Lines places = manifests::endpoint_places(endpoints);
  return paint(Colour::kBold, "Endpoints") + ": " + (places.empty() ? "<none>" : printable(join(places, ", "))) + "\n";
}

// The object as YAML, without secret values, managedFields and the last-applied annotation.
std::string description_of(json::value object, CoordinatorClient& coordinator) {
  object_at(object_at(object, "metadata"), "annotations").erase(manifests::kLastApplied);
  object_at(object, "metadata").erase("managedFields");
  const manifests::Kind& kind = manifests::ObjectKey::of(object).traits();
  if (kind.is_secret) {
    for (auto& entry : object_at(object, "data"))
      entry.value() = counted(decode_base64(JsonView{entry.value()}.text()).size(), "byte");
  }
  const std::string endpoints = kind.routes_to_pods ? endpoints_of(object, coordinator) : "";
  return manifests::to_yaml(object) + endpoints + paint(Colour::kBold, "Events") + ":\n" +
         event_table(events_in_cluster(coordinator, object));
}

std::string description_of(const PodListing& pod, const agent::Reply& reply, CoordinatorClient& coordinator) {
  std::vector<agent::FileProblem> problems = reply.node.problems;
  const JsonView metadata = JsonView{pod.document}["metadata"];
  const JsonView spec = JsonView{pod.document}["spec"];
  const JsonView status = JsonView{pod.document}["status"];
  Description out;
  out.field(0, "Name", metadata["name"]);
  out.field(0, "Namespace", metadata["namespace"]);
  out.field(0, "Node", spec["nodeName"]);
  out.field(0, "File", Lines{pod.file});
  if (const auto owners = metadata["ownerReferences"].items(); !owners.empty())
    out.field(0, "Controlled By", owners.front()["name"]);
  out.field(0, "Priority", spec["priority"]);
  out.field(0, "Priority Class Name", spec["priorityClassName"]);
  out.field(0, "Start Time", status["startTime"]);
  out.field(0, "Labels", pairs(metadata["labels"]));
  out.field(0, "Annotations", pairs(metadata["annotations"]));
  const bool is_lost = status["reason"].text() == manifests::kNodeLostReason;
  const std::string phase = is_lost ? "Unknown" : status["phase"].string();
  out.field(0, "Status", Lines{metadata["deletionTimestamp"] ? status_cell(pod).text : phase});
  out.field(0, "Reason", status["reason"]);
  out.field(0, "Message", status["message"]);
  out.field(0, "IP", status["podIP"]);
  out.field(0, "Restart Policy", spec["restartPolicy"]);
  out.field(0, "Grace Period", Lines{to_text(spec["terminationGracePeriodSeconds"].value()) + "s"});
  out.field(0, "QoS Class", status["qosClass"]);

  const auto specs = agent::containers_of(pod.document);
  const auto statuses = container_statuses(pod);
  const std::size_t init_count = spec["initContainers"].items().size();
  for (std::size_t index = 0; index < specs.size(); ++index) {
    if (index == 0 || index == init_count) out.section(0, index == init_count ? "Containers" : "Init Containers");
    describe_container(out, specs[index], statuses.at(index),
                       pod.containers.empty() ? agent::ContainerState{} : pod.containers.at(index), is_lost);
  }
  out.section(0, "Conditions");
  for (const JsonView condition : status["conditions"].items())
    out.field(1, condition["type"].string(), condition["status"]);
  if (spec["volumes"]) out.section(0, "Volumes");
  for (const JsonView volume : spec["volumes"].items()) out.field(1, volume["name"].string(), Lines{summary(volume)});

  std::erase_if(problems, [&](const agent::FileProblem& problem) {
    return problem.file != pod.file || problem.diagnostic.severity != manifests::Severity::kWarning;
  });
  if (!problems.empty()) out.section(0, "Warnings");
  out.append(format_problems(problems));
  if (const PodListing* replaced = replaced_version(pod, reply.pods)) {
    out.section(0, "Events of the Version Before");
    out.append(event_table(replaced->events));
  }
  out.section(0, "Events");
  const bool is_only_ours = !pod.file.empty() && !pod.containers.empty();
  const auto events = is_only_ours ? pod.events : events_in_cluster(coordinator, pod.document);
  out.append(event_table(events.empty() ? pod.events : events));
  return out.text();
}

Outcome describe_pods(const Arguments& arguments, const Selection& selection, CoordinatorClient& coordinator) {
  auto query = PodQuery::parse(arguments, selection.names);
  if (!query) return query.error();
  query->include_gone = true;
  const auto reply = with_cluster_pods(live_or_recorded_pods(arguments.state), arguments, Detail::kAsOnNode);
  if (!reply) return reply.error();
  const auto pods = query->select(reply->pods);

  Lines descriptions;
  for (const PodListing& pod : pods.value_or({})) descriptions.push_back(description_of(pod, *reply, coordinator));
  if (pods && pods->empty()) print_error("No pods found.\n");
  if (std::string notes = removal_notes(reply->node, selection, arguments); !notes.empty())
    descriptions.push_back(std::move(notes));
  if (const std::string errors = file_errors(reply->node, Colour::kRed); !errors.empty())
    descriptions.push_back(errors);
  print(join(descriptions, "\n"));
  return pods ? Outcome{0} : pods.error();
}

}  // namespace

Outcome describe(const Arguments& arguments) {
  const auto selections = parse_selections(arguments);
  if (!selections) return selections.error();
  CoordinatorClient coordinator{arguments.state};
  for (const Selection& selection : *selections) {
    if (selection.kind->is_pod()) {
      if (auto outcome = describe_pods(arguments, selection, coordinator); !outcome) return outcome;
      continue;
    }
    const auto objects = coordinator.fetch(selection, arguments);
    if (!objects) return objects.error();
    if (objects->empty()) print_none_found(*selection.kind, arguments);
    for (const json::value& object : *objects)
      print((&object == objects->data() ? "" : "\n") + description_of(object, coordinator));
    print_section(removal_notes(local_node_status(arguments.state), selection, arguments), true);
  }
  return 0;
}

}  // namespace podkeeper::cli
