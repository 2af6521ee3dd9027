#include <fmt/core.h>

#include "cli/agent_client.h"
#include "cli/pod_query.h"
#include "manifests/yaml_writer.h"

namespace podkeeper::cli {
namespace {

using agent::PodListing;

class PodPrinter {
 public:
  explicit PodPrinter(const Arguments& arguments) : arguments_{arguments}, needs_header_{!arguments.no_headers} {}

  bool is_table() const { return arguments_.output.empty() || arguments_.output == "wide"; }

  void print_document(const json::value& document) const {
    print(arguments_.output == "json" ? to_pretty_text(document)
                                      : (arguments_.watch ? "---\n" : "") + manifests::to_yaml(document));
  }

  // A version of a pod that reads as it did last time is left out.
  void print_each(const std::vector<PodListing>& pods) {
    for (const PodListing& pod : pods) {
      const JsonView metadata = JsonView{pod.document}["metadata"];
      const std::string appearance =
          status_cell(pod).text + (is_table() ? readiness(pod) + restarts(pod) : to_text(pod.document));
      if (std::exchange(printed_[metadata["uid"].string()], appearance) == appearance) continue;
      if (arguments_.output == "name") {
        print("pod/" + metadata["name"].string() + "\n");
      } else if (is_table()) {
        add_row(pod);
      } else {
        print_document(pod.document);
      }
    }
    print(table_.take());
  }

 private:
  // The app containers and the sidecars.
  static std::vector<JsonView> containers(const PodListing& pod) {
    const auto statuses = container_statuses(pod);
    const auto inits = JsonView{pod.document}["spec"]["initContainers"].items();
    std::vector<JsonView> lasting;
    for (std::size_t index = 0; index < statuses.size(); ++index) {
      if (index >= inits.size() || inits[index]["restartPolicy"]) lasting.push_back(statuses[index]);
    }
    return lasting;
  }

  static std::string readiness(const PodListing& pod) {
    const auto all = containers(pod);
    return fmt::format("{}/{}",
                       std::ranges::count_if(all, [](JsonView container) { return container["ready"].is_true(); }),
                       all.size());
  }

  static std::string restarts(const PodListing& pod) {
    std::int64_t count = 0;
    const bool initializing = status_cell(pod).text.starts_with("Init:");
    for (const JsonView container : initializing ? container_statuses(pod) : containers(pod))
      count += container["restartCount"].integer().value_or(0);
    return std::to_string(count);
  }

  void add_row(const PodListing& pod) {
    const JsonView document = pod.document;
    const auto priority = document["spec"]["priority"].integer();
    std::vector<Cell> header;
    std::vector<Cell> row;
    const auto column = [&](const char* name, Cell cell) {
      header.emplace_back(name, Colour::kBold);
      row.push_back(std::move(cell));
    };
    if (arguments_.all_spaces) column("NAMESPACE", document["metadata"]["namespace"].text());
    column("NAME", document["metadata"]["name"].text());
    column("READY", readiness(pod));
    column("STATUS", status_cell(pod));
    column("RESTARTS", restarts(pod));
    column("AGE", age_of(document["metadata"]["creationTimestamp"]));
    if (arguments_.output == "wide") {
      column("PRIORITY", priority ? std::to_string(*priority) : "<none>");
      column("NODE", document["spec"]["nodeName"].text());
      column("FILE", pod.file);
    }
    if (std::exchange(needs_header_, false)) table_.add(std::move(header));
    table_.add(std::move(row));
  }

  const Arguments& arguments_;
  bool needs_header_;
  Table table_;
  std::map<std::string, std::string> printed_;
};

json::value list_of(const std::vector<PodListing>& pods) {
  json::array items;
  for (const PodListing& pod : pods) items.push_back(pod.document);
  return {{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}};
}

// Beside a table they are part of the answer; beside a document they would break it.
void print_file_errors(const agent::NodeStatus& node, bool with_table) {
  const std::string errors = format_problems(errors_among(node.problems));
  if (errors.empty()) return;
  with_table ? print("\n" + paint(Colour::kRed, "Files in error:") + "\n" + errors)
             : print_error("Files in error:\n" + errors);
}

}  // namespace

Outcome get(const Arguments& arguments) {
  const auto query = PodQuery::parse(arguments);
  if (!query) return query.error();
  auto client = AgentClient::send(arguments.state, arguments.watch ? agent::Verb::kWatchPods : agent::Verb::kPods);
  if (!client) return client.error();
  auto reply = client->receive(kAgentPatience);
  if (!reply) return reply.error();

  PodPrinter printer{arguments};
  const auto pods = query->select(reply->pods);
  if (!pods) {
    print_file_errors(reply->node, false);
    return pods.error();
  }
  if (!printer.is_table() && arguments.output != "name" && !arguments.watch && query->names.size() != 1) {
    printer.print_document(list_of(*pods));
  } else if (pods->empty() && !arguments.watch) {
    print_error(query->space.empty() ? "No pods found.\n"
                                     : "No pods found in namespace " + printable(query->space) + ".\n");
  } else {
    printer.print_each(*pods);
  }
  print_file_errors(reply->node, printer.is_table() && !arguments.no_headers);

  while (arguments.watch && flush_output()) {
    reply = client->receive();
    if (!reply) return reply.error();
    std::erase_if(reply->pods, [&](const PodListing& pod) { return !query->matches(pod); });
    printer.print_each(reply->pods);
  }
  return 0;
}

}  // namespace podkeeper::cli
