#include "tests/bench/simulated_agent.h"

#include "base/json_fields.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

const json::value& running_status() {
  static const json::value kStatus = from_yaml(R"(
phase: Running
qosClass: Burstable
startTime: '2026-01-02T03:04:05Z'
hostIP: 10.0.0.1
podIP: 10.0.0.1
hostIPs: [{ip: 10.0.0.1}]
podIPs: [{ip: 10.0.0.1}]
conditions:
  - {type: PodReadyToStartContainers, status: 'True'}
  - {type: Initialized, status: 'True'}
  - {type: Ready, status: 'True'}
  - {type: ContainersReady, status: 'True'}
containerStatuses:
  - {name: main, image: host, imageID: '', ready: true, started: true, restartCount: 0, lastState: {},
     state: {running: {startedAt: '2026-01-02T03:04:05Z'}}}
)");
  return kStatus;
}

}  // namespace

SimulatedAgent::SimulatedAgent(EventLoop& loop, const api::Endpoint& endpoint, std::string name,
                               std::function<void(std::size_t, std::size_t)> on_pods)
    : name_{std::move(name)},
      on_pods_{std::move(on_pods)},
      feed_{loop, endpoint},
      requests_{loop, endpoint},
      renewal_{loop, [this] { send(); }},
      report_{
          from_yaml("{allocatable: {cpu: 8, memory: 16Gi, pods: 110}, conditions: [{type: Ready, status: 'True'}]}")} {
  report_.public_key = "";
  feed_.send(
      {.path = api::node_route(name_, "assignments"), .query = {{api::kTakesTokens, "true"}}}, 10s,
      [](const auto&) { throw std::runtime_error{"the coordinator has hung up"}; },
      api::by_document([this](const json::value& line) {
        auto pods = JsonView{line}["objects"].items();
        std::erase_if(pods, [](JsonView object) { return object["kind"].text() != "Pod"; });
        for (const JsonView pod : pods) {
          if (pod["metadata"]["deletionTimestamp"]) {
            report_.pods.push_back({.uid = pod["metadata"]["uid"].string(), .gone = true});
            continue;
          }
          report_.pods.push_back({.uid = pod["metadata"]["uid"].string(),
                                  .status = running_status(),
                                  .events = {{wall_now(), false, "Started", "Started container main"}}});
        }
        report_.cursor = from_json<api::Cursor>(JsonView{line}["cursor"]);
        on_pods_(pods.size(), 0);
        send();
      }));
}

void SimulatedAgent::send() {
  if (std::exchange(is_busy_, true)) return;
  requests_.send(
      api::json_request("POST", api::node_route(name_, "report"), to_json(report_)), 10s,
      [this, count = report_.pods.size()](const auto& response) {
        renewal_.set(monotonic_now() + from_json<api::ReportReply>(must(api::document_of(response))).renew_within);
        is_busy_ = false;
        on_pods_(0, count);
        if (!report_.pods.empty()) send();
      });
  report_ = {.cursor = report_.cursor};
}

}  // namespace podkeeper::testing
