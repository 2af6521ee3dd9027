#include <poll.h>

#include "agent/identity.h"
#include "api/kube/paths.h"
#include "base/json_fields.h"
#include "base/os/state_file.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/pod_query.h"
#include "cli/commands/get_objects.h"
#include "cli/commands/removals.h"
#include "cli/commands/unread_folders.h"
#include "cli/output/pod_display.h"
#include "manifests/columns/columns.h"

namespace podkeeper::cli {
namespace {

class PodPrinter {
 public:
  explicit PodPrinter(const Arguments& arguments) : arguments_{arguments}, needs_header_{!arguments.no_headers} {}

  bool is_table() const { return arguments_.output.empty() || arguments_.output == "wide"; }

  // Skips a pod whose output has not changed.
  void print_each(const std::vector<PodListing>& pods) {
    for (const PodListing& pod : pods) {
      const JsonView metadata = JsonView{pod.document}["metadata"];
      const manifests::PodSummary summary = manifests::summarize_pod(pod.document);
      const std::string appearance =
          status_cell(pod).text + (is_table() ? summary.ready + summary.restarts : to_text(pod.document));
      if (std::exchange(printed_[metadata["uid"].string()], appearance) == appearance) continue;
      if (arguments_.output == "name") {
        print("pod/" + metadata["name"].string() + "\n");
      } else if (is_table()) {
        add_row(pod, summary);
      } else {
        print_document(pod.document, arguments_);
      }
    }
    print(table_.take());
  }

 private:
  void add_row(const PodListing& pod, const manifests::PodSummary& summary) {
    const JsonView document = pod.document;
    const auto priority = document["spec"]["priority"].integer();
    std::vector<Cell> header;
    std::vector<Cell> row;
    const auto column = [&](const char* name, Cell cell) {
      header.emplace_back(name, Colour::kBold);
      row.push_back(std::move(cell));
    };
    if (arguments_.all_namespaces) column("NAMESPACE", document["metadata"]["namespace"].text());
    column("NAME", document["metadata"]["name"].text());
    column("READY", summary.ready);
    column("STATUS", status_cell(pod));
    column("RESTARTS", summary.restarts);
    column("AGE", manifests::age_of(document["metadata"]["creationTimestamp"], wall_now()));
    if (arguments_.output == "wide") {
      column("IP", document["status"]["podIP"] ? document["status"]["podIP"].text() : "<none>");
      column("PRIORITY", priority ? std::to_string(*priority) : "<none>");
      column("NODE", document["spec"]["nodeName"] ? document["spec"]["nodeName"].text() : "<none>");
      column("FILE", pod.file.empty() ? "<none>" : pod.file);
    }
    if (std::exchange(needs_header_, false)) table_.add(std::move(header));
    table_.add(std::move(row));
  }

  const Arguments& arguments_;
  bool needs_header_;
  Table table_;
  std::map<std::string, std::string> printed_;
};

void print_file_errors(const NodeStatus& node, bool with_table) {
  print_section(file_errors(node, with_table ? Colour::kRed : Colour::kPlain), with_table);
}

// It comes first, since it may be why an object is not found.
void note_unread_folders(const StateDir& state) {
  const auto identity = from_json<agent::Identity>(read_state_file(state.identity()).value_or({}));
  for (const auto& [problem, remedy] : find_unread_folders(identity.manifests, state))
    print_error(printable(problem) + ". " + remedy + "\n");
}

// The agent reports its directory's pods, and the coordinator, while it is up, the rest.
Outcome watch_pods(const Arguments& arguments, const PodQuery& query, AgentClient* agent, const std::string& node,
                   PodPrinter& printer) {
  CoordinatorClient coordinator{arguments.state};
  EventLoop& loop = coordinator.loop();
  Outcome outcome = 0;
  bool has_coordinator = true;
  bool has_had_coordinator = false;
  const auto show = [&](std::vector<PodListing> pods) {
    std::erase_if(pods, [&](const PodListing& pod) { return !query.matches(pod); });
    printer.print_each(pods);
    if (!flush_output()) loop.stop();
  };
  const auto on_event = [&](JsonView event) {
    has_coordinator = has_had_coordinator = true;
    auto pod = cluster_listing(event["object"], node);
    if (pod) pod->gone = event["type"].text() == "DELETED";
    if (pod && event["type"].text() != "ERROR") show({*pod});
  };
  std::optional<Timer> retry;
  const auto on_end = [&](const Error& error) {
    has_coordinator = false;
    if (std::exchange(has_had_coordinator, false))
      print_error("Until the coordinator is back, only this node's pods are known: " + printable(error.message) + "\n");
    if (agent != nullptr) return retry->set(monotonic_now() + 1s);
    outcome = error;
    loop.stop();
  };
  retry.emplace(loop, [&] { coordinator.watch({.path = api::object_path({"Pod", query.ns})}, on_event, on_end); })
      .set(Instant{});
  const auto read_agent = [&] {
    auto reply = agent->receive(0s);
    for (; reply; reply = agent->receive(0s)) {
      std::erase_if(reply->pods, [&](const PodListing& pod) { return pod.file.empty() && has_coordinator; });
      show(std::move(reply->pods));
    }
    if (reply.error().is(ErrorKind::kTimedOut)) return;
    outcome = reply.error();
    loop.stop();
  };
  std::optional<FdWatch> agent_watch;
  if (agent != nullptr) {
    agent_watch.emplace(loop, agent->fd(), POLLIN, read_agent);
    loop.post(read_agent);
  }
  if (flush_output()) loop.run();
  return outcome;
}

Outcome get_pods(const Arguments& arguments, const Selection& selection, json::array* list_items) {
  const auto query = PodQuery::parse(arguments, selection.names);
  if (!query) return query.error();
  auto agent = AgentClient::send(arguments.state, arguments.watch ? Verb::kWatchPods : Verb::kPods);
  const auto reply =
      with_cluster_pods(agent ? agent->receive(kAgentTimeout) : agent.error(), arguments, Detail::kAsInCluster);
  if (!reply) return reply.error();

  PodPrinter printer{arguments};
  const auto pods = query->select(reply->pods);
  if (!pods) {
    print_file_errors(reply->node, false);
    return pods.error();
  }
  if (list_items != nullptr) {
    for (const PodListing& pod : *pods) list_items->push_back(pod.document);
  } else if (pods->empty() && !arguments.watch) {
    print_none_found(*selection.kind, arguments);
  } else {
    printer.print_each(*pods);
  }
  print_section(removal_notes(reply->node, selection, arguments), has_headed_table(arguments));
  print_file_errors(reply->node, has_headed_table(arguments));
  return arguments.watch ? watch_pods(arguments, *query, agent ? &*agent : nullptr, reply->node.name, printer) : 0;
}

}  // namespace

Outcome get(const Arguments& arguments) {
  const auto selections = parse_selections(arguments);
  if (!selections) return selections.error();
  if (arguments.watch && selections->size() > 1) return Error{"--watch takes one kind"};
  const bool is_one = selections->size() == 1 && selections->front().names.size() == 1;
  json::array items;
  json::array* const list_items =
      (arguments.output == "json" || arguments.output == "yaml") && !arguments.watch && !is_one ? &items : nullptr;
  note_unread_folders(arguments.state);
  for (const Selection& selection : *selections) {
    auto outcome = selection.kind->is_pod() ? get_pods(arguments, selection, list_items)
                                            : get_objects(arguments, selection, list_items, selections->size() > 1);
    if (!outcome) return outcome;
  }
  if (list_items != nullptr)
    print_document({{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}}, arguments);
  return 0;
}

}  // namespace podkeeper::cli
