#include "coordinator/node_link/usage_api.h"

#include "manifests/schema/field_selector.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kUsageTimeout = api::kUsageWindow + 4s;
constexpr std::size_t kMostUsageRequests = 64;
// Each is a header, and clients limit their size.
constexpr std::size_t kMostUsageWarnings = 10;

const std::string& measuring_node_of(const StoredObject& object) {
  const Pod* pod = if_a<Pod>(&object);
  return pod != nullptr ? pod->node : object.key.name;
}

ApiError no_running_container(const ObjectKey& pod) {
  return {404, "pod " + quote(pod.name) + " has no running container that can be measured"};
}

// The nodes, or the pods that may be running, that the request is about.
ApiResult<std::vector<StoredObjectPtr>> objects_to_measure(const Cluster& cluster, const ObjectKey& key,
                                                           const api::Request& request) {
  const auto is_idle = [](const StoredObject& object) {
    const Pod* pod = if_a<Pod>(&object);
    return pod != nullptr && (!pod->may_have_processes() || !pod->has_started());
  };
  if (!key.name.empty()) {
    const StoredObjectPtr object = cluster.share(key);
    if (!object) return not_found(key);
    if (is_idle(*object)) return no_running_container(key);
    return std::vector{object};
  }
  const auto labels = manifests::Selector::parse(request.parameter("labelSelector"));
  if (!labels) return ApiError{400, labels.error().message};
  const auto fields = manifests::FieldSelector::parse(request.parameter("fieldSelector"), key.kind, "");
  if (!fields) return ApiError{400, fields.error().message};
  std::vector<StoredObjectPtr> objects = cluster.snapshot(key.kind, key.ns);
  std::erase_if(objects, [&](const StoredObjectPtr& object) {
    return is_idle(*object) || !labels->matches(object->labels()) || !fields->matches(object->document);
  });
  return objects;
}

// Null if the node has nothing on this pod.
json::value metrics_of(const StoredObject& object, const api::NodeUsage& usage, WallTime now) {
  if (if_a<Pod>(&object) == nullptr) return api::node_metrics(object.document, usage.machine, now);
  const std::string uid = api::uid_on_node(object.document);
  const auto found = std::ranges::lower_bound(usage.pods, uid, {}, &api::PodUsage::uid);
  if (found == usage.pods.end() || found->uid != uid) return nullptr;
  return api::pod_metrics(object.document, *found, now);
}

}  // namespace

ApiResult<void> UsageApi::serve(const RequestInfo& info, const api::Request& request, const api::ExchangePtr& client) {
  const bool is_of_pods = info.resource == "pods";
  const bool is_list = info.key.name.empty();
  const bool is_served = is_of_pods ? is_list || !info.key.ns.empty() : info.resource == "nodes" && info.key.ns.empty();
  if (!is_served || info.version != api::kMetricsVersion || !info.subresource.empty())
    return ApiError{404, "podkeeper does not serve " + quote(info.path)};
  if (info.verb != "get" && info.verb != "list") return ApiError{405, "metrics can only be read, with get or list"};
  if (waiting_.size() >= kMostUsageRequests) return ApiError{503, "64 requests for metrics are waiting already"};
  auto objects =
      objects_to_measure(cluster_, {is_of_pods ? Pod::kKind : Node::kKind, info.key.ns, info.key.name}, request);
  if (!objects) return objects.error();

  Waiting& waiting = waiting_[++last_id_] = {client, {is_of_pods, is_list, std::move(*objects)}};
  std::set<std::string> nodes;
  for (const StoredObjectPtr& object : waiting.survey.objects) nodes.insert(measuring_node_of(*object));
  for (const std::string& node : nodes) {
    const Result<void> asked =
        measuring_nodes_.contains(node)
            ? Result<void>{}
            : calls_.fetch(node, {.path = api::kUsageCall}, {kUsageTimeout, api::kLargestUsageReport},
                           std::bind_front(&UsageApi::take_report, this, node));
    if (asked) {
      measuring_nodes_.insert(node);
      waiting.awaited_nodes.insert(node);
    } else {
      waiting.survey.reports.emplace(node, asked.error());
    }
  }
  if (waiting.awaited_nodes.empty()) answer(last_id_);
  return {};
}

void UsageApi::take_report(const std::string& node, Result<std::string> text) {
  measuring_nodes_.erase(node);
  const Report report = text ? Report{std::make_shared<const std::string>(std::move(*text))} : text.error();
  for (auto& [id, waiting] : waiting_) {
    if (waiting.awaited_nodes.erase(node) == 0) continue;
    waiting.survey.reports.emplace(node, report);
    if (waiting.awaited_nodes.empty()) answer(id);
  }
}

void UsageApi::answer(std::int64_t id) {
  renderer_.run([survey = std::move(waiting_.at(id).survey)] { return survey.render(wall_now()); },
                [this, id](const api::Response& response) { waiting_.extract(id).mapped().client->respond(response); });
}

// A node is believed only about the pods that are placed on it.
api::Response UsageApi::Survey::render(WallTime now) const {
  std::map<std::string, api::NodeUsage> usages;
  std::vector<std::string> problems;
  for (const auto& [node, report] : reports) {
    if (auto usage = report ? api::NodeUsage::parse(**report) : report.error()) {
      usages.emplace(node, std::move(*usage));
    } else if (problems.size() < kMostUsageWarnings) {
      problems.push_back("no metrics from the node " + node + ": " + usage.error().message);
    }
  }
  // Each item goes straight into the text, so that a large list is not in memory as JSON too.
  std::string items;
  for (const StoredObjectPtr& object : objects) {
    const auto usage = usages.find(measuring_node_of(*object));
    const json::value metrics = usage == usages.end() ? json::value{} : metrics_of(*object, usage->second, now);
    if (!metrics.is_null()) items.append(items.empty() ? "" : ",").append(to_text(metrics));
  }
  if (!is_list) {
    if (!problems.empty()) return ApiError{503, problems.front()}.response();
    if (items.empty()) return no_running_container(objects.front()->key).response();
    return {.content_type = api::kJson, .body = items + "\n"};
  }
  std::string list = to_text({{"kind", is_of_pods ? "PodMetricsList" : "NodeMetricsList"},
                              {"apiVersion", api::kMetricsApiVersion},
                              {"metadata", json::object{}}});
  list.back() = ',';
  return {.content_type = api::kJson, .body = list + R"("items":[)" + items + "]}\n", .warnings = std::move(problems)};
}

}  // namespace podkeeper::coordinator
