#include "agent/node/node_shutdown.h"

#include "manifests/objects/failover.h"

namespace podkeeper::agent {

static_assert(shutdown::kShortestTier == runtime::kMinTermWindow);

namespace {

bool may_be_signalled_late(const ContainerSpec& container) {
  return container.pre_stop.exists() || container.role == Role::kSidecar;
}

}  // namespace

shutdown::Member shutdown_member(const Pod& pod) {
  const JsonView document = pod.manifest.document;
  const bool keeps_order = pod.assigned && !document["metadata"]["annotations"][manifests::kParallelAnnotation];
  return {.id = pod.uid,
          .name = pod.spec.display_name(),
          .priority = pod.priority.value_or(0),
          .grace = std::max(pod.spec.grace, pod.stop ? pod.stop->grace.value_or(0s) : 0s),
          .has_hook = std::ranges::any_of(pod.spec.containers, may_be_signalled_late),
          .queue = keeps_order ? manifests::stateful_set_of(document)["uid"].string() : "",
          .ordinal = parse_integer(split(pod.spec.key.name, '-').back()).value_or(0)};
}

std::vector<shutdown::Trace> shutdown_traces(const Pod& pod, Instant since) {
  std::vector<shutdown::Trace> traces;
  for (std::size_t index = 0; index < pod.containers.size(); ++index) {
    const ContainerSpec& spec = pod.spec.containers[index];
    const auto& run = pod.containers[index].current;
    if (!run || (run->finished_at && *run->finished_at < since)) continue;
    shutdown::Trace trace{.container = spec.name,
                          .signal = pod.stop_signal(index),
                          .signalled = run->signalled_at,
                          .killed = run->killed_at,
                          .exited = run->finished_at,
                          .exit_code = run->exit_code};
    if (run->pre_stop) {
      trace.hook_began = run->stop_began_at;
      trace.hook_ended = run->pre_stop->ended_at;
      trace.hook_exit_code = run->pre_stop->exit_code;
      trace.hook_output = run->pre_stop->output;
    } else if (spec.pre_stop.sleep > 0s) {
      trace.hook_began = run->stop_began_at;
      trace.hook_ended = run->signalled_at ? run->signalled_at : run->finished_at;
    }
    traces.push_back(std::move(trace));
  }
  return traces;
}

}  // namespace podkeeper::agent
