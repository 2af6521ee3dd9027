#include "cli/clients/agent_client.h"
#include "cli/clients/pod_query.h"
#include "cli/clients/usage_meter.h"
#include "cli/commands/get_objects.h"

namespace podkeeper::cli {
namespace {

using manifests::Resources;

struct UsageRow {
  std::vector<Cell> names;
  std::optional<Resources> used;  // Absent for a node that has not answered.
  Resources allocatable;
};

// NodeMetrics or PodMetrics, and for nodes the Node objects too.
struct Measured {
  std::vector<json::value> metrics;
  std::vector<json::value> nodes;
};

Result<Measured> measure_cluster(const Arguments& arguments, const Selection& selection) {
  const manifests::Kind& kind = *selection.kind;
  CoordinatorClient coordinator{arguments.state};
  Measured measured;
  if (!kind.is_pod()) {
    auto nodes = coordinator.fetch(selection, arguments);
    if (!nodes) return nodes.error();
    measured.nodes = std::move(*nodes);
  }
  const bool is_in_namespace = kind.namespaced && !arguments.all_namespaces;
  const std::string path = std::string{api::kMetricsPath} + (is_in_namespace ? "/namespaces/" + arguments.ns : "") +
                           "/" + std::string{kind.plural};
  if (!selection.names.empty()) {
    auto one = coordinator.ask({.path = path + "/" + selection.names.front()});
    if (!one) return one.error();
    measured.metrics.push_back(std::move(*one));
    return measured;
  }
  const auto list = coordinator.ask({.path = path, .query = {{"labelSelector", arguments.selector}}});
  if (!list) return list.error();
  for (const std::string& warning : coordinator.warnings()) print_error("Warning: " + printable(warning) + "\n");
  for (const JsonView item : JsonView{*list}["items"].items()) measured.metrics.push_back(item.value());
  return measured;
}

Result<Measured> measure_own_node(const Arguments& arguments, const Selection& selection, const agent::Reply& own) {
  if (!arguments.selector.empty())
    return Error{"only a coordinator knows the labels of nodes; run this on a machine that has one"};
  if (!selection.names.empty() && selection.names.front() != own.node.name)
    return Error{"without a coordinator only this node is known, which is " + quote(own.node.name)};
  const json::value node{{"metadata", {{"name", own.node.name}}}, {"status", {{"allocatable", own.allocatable}}}};
  Measured measured;
  measured.nodes.push_back(node);
  measured.metrics.push_back(api::node_metrics(node, measure_usage({}).machine, wall_now()));
  return measured;
}

Result<Measured> measure_own_pods(const Arguments& arguments, const Selection& selection, const agent::Reply& own) {
  if (own.node.cgroup_root.empty()) return Error{"this node's pods have no cgroups; see `podkeeper doctor`"};
  const auto query = PodQuery::parse(arguments, selection.names);
  const auto pods = query ? query->select(own.pods) : query.error();
  if (!pods) return pods.error();
  Measured measured;
  for (const api::PodUsage& usage : measure_usage(*pods).pods)
    measured.metrics.push_back(api::pod_metrics(std::ranges::find(*pods, usage.uid, uid_of)->document, usage, {}));
  if (measured.metrics.empty() && !selection.names.empty())
    return Error{"pod " + quote(selection.names.front()) + " has no running container"};
  return measured;
}

Result<Measured> measure_selection(const Arguments& arguments, Selection selection) {
  const auto own = AgentClient::ask(arguments.state, Verb::kPods, kShortTimeout);
  // The coordinator lists a pod of this node's directory under a longer name.
  if (const auto pod = own && selection.kind->is_pod() && !selection.names.empty()
                           ? PodQuery{selection.names, arguments.ns}.select(own->pods)
                           : Error{})
    selection.names = {JsonView{pod->front().document}["metadata"]["name"].string()};
  auto measured = measure_cluster(arguments, selection);
  if (measured || !own || measured.error().http_status() / 100 == 4) return measured;
  if (own->node.is_in_cluster) print_error("Only this node is known: " + printable(measured.error().message) + "\n");
  return selection.kind->is_pod() ? measure_own_pods(arguments, selection, *own)
                                  : measure_own_node(arguments, selection, *own);
}

std::vector<UsageRow> node_usage_rows(const Measured& measured) {
  const auto name_of = [](JsonView object) { return object["metadata"]["name"].text(); };
  std::vector<UsageRow> rows;
  for (const JsonView node : measured.nodes) {
    rows.push_back({{name_of(node)}, std::nullopt, Resources::of(node["status"]["allocatable"])});
    const auto found = std::ranges::find(measured.metrics, name_of(node), name_of);
    if (found != measured.metrics.end()) rows.back().used = Resources::of(JsonView{*found}["usage"]);
  }
  return rows;
}

std::vector<UsageRow> pod_usage_rows(const Measured& measured, const Arguments& arguments) {
  std::vector<UsageRow> rows;
  for (const JsonView pod : measured.metrics) {
    UsageRow whole{.used = Resources{}};
    if (arguments.all_namespaces) whole.names.emplace_back(pod["metadata"]["namespace"].text());
    whole.names.emplace_back(pod["metadata"]["name"].text());
    for (const JsonView container : pod["containers"].items()) {
      const Resources used = Resources::of(container["usage"]);
      whole.used = *whole.used + used;
      if (!arguments.containers) continue;
      rows.push_back({whole.names, used});
      rows.back().names.emplace_back(container["name"].text());
    }
    if (!arguments.containers) rows.push_back(std::move(whole));
  }
  return rows;
}

std::string usage_headings(const Arguments& arguments, bool is_of_pods) {
  if (!is_of_pods) return "NAME CPU(cores) CPU(%) MEMORY(bytes) MEMORY(%)";
  return std::string{arguments.all_namespaces ? "NAMESPACE " : ""} + (arguments.containers ? "POD " : "") +
         "NAME CPU(cores) MEMORY(bytes)";
}

void print_usage(std::vector<UsageRow> rows, const Arguments& arguments, bool is_of_pods) {
  if (!arguments.sort_by.empty()) {
    const auto figure = arguments.sort_by == "cpu" ? &Resources::cpu : &Resources::memory;
    std::ranges::stable_sort(rows, std::greater{},
                             [&](const UsageRow& row) { return row.used ? (*row.used).*figure : -1; });
  }
  Table table;
  const std::string headings = usage_headings(arguments, is_of_pods);
  std::vector<Cell> header;
  for (const std::string_view heading : words(headings)) header.emplace_back(heading, Colour::kBold);
  if (!arguments.no_headers) table.add(std::move(header));
  for (UsageRow& row : rows) {
    const auto add = [&](std::int64_t Resources::* figure, std::int64_t unit, const char* suffix) {
      const std::int64_t used = row.used.value_or(Resources{}).*figure;
      const std::int64_t all = row.allocatable.*figure;
      row.names.emplace_back(row.used ? std::to_string(used / unit) + suffix : "<unknown>");
      if (is_of_pods) return;
      const auto percent = static_cast<std::int64_t>(all > 0 ? 100.0 * used / all : 0);
      row.names.emplace_back(row.used && all > 0 ? std::to_string(percent) + "%" : "<unknown>");
    };
    add(&Resources::cpu, 1, "m");
    add(&Resources::memory, 1 << 20, "Mi");
    table.add(std::move(row.names));
  }
  print(table.take());
}

}  // namespace

Outcome top(const Arguments& arguments) {
  const auto selections = parse_selections(arguments);
  if (!selections) return selections.error();
  const Selection& selection = selections->front();
  const bool is_of_pods = selection.kind->is_pod();
  if (selections->size() > 1 || selection.names.size() > 1 ||
      (!is_of_pods && selection.kind != manifests::find_kind("Node")))
    return Error{"give `nodes` or `pods`, and at most one name"};
  if (!selection.names.empty() && (arguments.all_namespaces || !arguments.selector.empty()))
    return Error{"a name cannot be given with -A or -l"};
  if (!selection.names.empty() && !manifests::dns_subdomain_problem(selection.names.front()).empty())
    return Error{quote(selection.names.front()) + " is not a name"};
  if (!manifests::dns_label_problem(arguments.ns).empty()) return Error{"there is no namespace " + quote(arguments.ns)};
  const auto measured = measure_selection(arguments, selection);
  if (!measured) return measured.error();
  auto rows = is_of_pods ? pod_usage_rows(*measured, arguments) : node_usage_rows(*measured);
  rows.empty() ? print_none_found(*selection.kind, arguments) : print_usage(std::move(rows), arguments, is_of_pods);
  return 0;
}

}  // namespace podkeeper::cli
