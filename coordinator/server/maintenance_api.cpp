#include "coordinator/server/maintenance_api.h"

#include "coordinator/engine/control_loop.h"
#include "coordinator/maintenance/claims.h"
#include "coordinator/maintenance/inventory.h"
#include "coordinator/maintenance/roll_requests.h"
#include "coordinator/maintenance/status.h"
#include "coordinator/maintenance/volume_requests.h"

namespace podkeeper::coordinator {
namespace {

// A node has to look at every file of its volumes, or to read a remote repository.
constexpr Calls::Limits kVolumeCallLimits{2min, 16U << 20U};
constexpr std::string_view kJobRoute = "volume-jobs/";

}  // namespace

bool MaintenanceApi::serves(std::string_view own_route) {
  return has_word("status reboot cancel-reboot volume-jobs cancel-volume-jobs volumes snapshots",
                  split(own_route, '/').front());
}

ApiResult<std::optional<api::Response>> MaintenanceApi::serve(const RequestInfo& info, JsonView body,
                                                              const api::ExchangePtr& exchange) {
  if (info.own_route == "volumes") {
    list_volumes(exchange);
  } else if (info.own_route == "snapshots") {
    if (const auto asked = list_snapshots(exchange); !asked) return asked.error();
  } else {
    const auto document = answer(info, body);
    if (!document) return document.error();
    return std::optional{api::json_response(*document)};
  }
  return std::optional<api::Response>{};
}

ApiResult<json::value> MaintenanceApi::answer(const RequestInfo& info, JsonView body) {
  const std::string& route = info.own_route;
  const ClusterView view = registry_.view();
  if (route == "status") return to_json(status_of(view));
  if (route.starts_with(kJobRoute)) {
    const auto* job = view.cluster.find<VolumeJob>("", route.substr(kJobRoute.size()));
    return job != nullptr ? ApiResult<json::value>{to_json(job->state)} : ApiError{404, "there is no such job"};
  }

  Plan plan;
  json::value made;
  if (route == "volume-jobs") {
    const auto jobs = request_volume_jobs(from_json<api::VolumeRequest>(body), view, plan);
    if (!jobs) return ApiError{422, jobs.error().message};
    made = to_json(*jobs);
  } else if (route == "cancel-volume-jobs") {
    made = to_json(cancel_volume_jobs(from_json<api::VolumeRequest>(body).claims, view.cluster, plan));
  } else if (route == "cancel-reboot") {
    if (const auto cancelled = cancel_roll(view, plan); !cancelled) return ApiError{404, cancelled.error().message};
  } else if (info.verb == "post") {
    auto request = from_json<api::RollRequest>(body);
    request.timeout = std::clamp<Duration>(request.timeout, 1s, kLongestPeriod);
    made = to_json(request_roll(request, view, plan));
  }
  carry_out_request(std::move(plan), Writer{registry_, info.user});
  if (!made.is_null()) return made;
  const Roll* roll = Roll::latest(view.cluster);
  return roll != nullptr ? ApiResult<json::value>{to_json(roll->state)} : ApiError{404, "there has been no roll"};
}

void MaintenanceApi::ask_nodes(const std::map<std::string, api::Request>& questions, const api::ExchangePtr& client,
                               Combine combine) {
  struct Answers {
    std::map<std::string, json::value> by_node;
    std::vector<std::string> warnings;
  };
  const auto answers = std::make_shared<Answers>();
  const auto respond_if_complete = [answers, client, combine = std::move(combine), count = questions.size()] {
    if (answers->by_node.size() + answers->warnings.size() == count)
      client->respond(api::json_response(combine(answers->by_node, answers->warnings)));
  };
  if (questions.empty()) respond_if_complete();
  for (const auto& [name, question] : questions) {
    const auto take = [answers, respond_if_complete, node = name](const Result<std::string>& text) {
      auto document = text ? parse_json(*text) : text.error();
      document ? void(answers->by_node.emplace(node, std::move(*document)))
               : answers->warnings.push_back("no answer from the node " + node + ": " + document.error().message);
      respond_if_complete();
    };
    if (const auto asked = calls_.fetch(name, question, kVolumeCallLimits, take); !asked) take(asked.error());
  }
}

void MaintenanceApi::list_volumes(const api::ExchangePtr& client) {
  const Cluster& cluster = registry_.cluster();
  std::map<std::string, api::Request> questions;
  for (const Node* node : cluster.nodes()) {
    api::Request& question = questions[node->key.name] = {.path = api::kFoldersCall};
    for (std::string& path : own_paths_on(node->key.name, cluster)) question.query.emplace("path", std::move(path));
  }
  ask_nodes(questions, client, [&cluster](const auto& answers, std::vector<std::string> warnings) {
    std::map<std::string, std::vector<api::FolderSize>> found;
    for (const auto& [node, answer] : answers) from_json(answer, found[node]);
    api::Inventory inventory = inventory_of(found, cluster);
    inventory.warnings = std::move(warnings);
    return to_json(inventory);
  });
}

ApiResult<void> MaintenanceApi::list_snapshots(const api::ExchangePtr& client) {
  std::map<std::string, api::Request> questions;
  for (const Node* node : one_node_per_repository(registry_.cluster()))
    questions[node->key.name] = {.path = api::kSnapshotsCall};
  if (questions.empty()) return ApiError{422, "no Ready node has a backupRepository in its settings"};
  ask_nodes(questions, client, [](const auto& answers, std::vector<std::string> warnings) {
    api::Snapshots all{.errors = std::move(warnings)};
    for (const auto& [node, answer] : answers) {
      auto own = from_json<api::Snapshots>(answer);
      for (const std::string& error : own.errors) all.errors.push_back(fmt::format("on {}: {}", node, error));
      // Nodes may reach one repository by different names.
      for (api::Snapshot& snapshot : own.list) {
        if (std::ranges::count(all.list, snapshot.id, &api::Snapshot::id) == 0) all.list.push_back(std::move(snapshot));
      }
    }
    std::ranges::stable_sort(all.list, {}, &api::Snapshot::time);
    return to_json(all);
  });
  return {};
}

}  // namespace podkeeper::coordinator
