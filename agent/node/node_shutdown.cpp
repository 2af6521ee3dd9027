#include "agent/node/node_shutdown.h"

namespace podkeeper::agent {
namespace {

static_assert(shutdown::kShortestTier == runtime::kMinTermWindow);

bool may_be_signalled_late(const ContainerSpec& container) {
  return container.pre_stop.exists() || container.role == Role::kSidecar;
}

shutdown::Member shutdown_member(const Pod& pod) {
  return {.id = pod.uid(),
          .name = pod.spec.display_name(),
          .priority = pod.record().priority.value_or(0),
          .grace = std::max(pod.spec.grace, pod.stop() ? pod.stop()->grace.value_or(0s) : 0s),
          .has_hook = std::ranges::any_of(pod.spec.containers, may_be_signalled_late),
          .queue = pod.is_assigned() ? pod.view().ordered_set_uid() : "",
          .ordinal = parse_integer(split(pod.spec.key.name, '-').back()).value_or(0),
          .is_of_a_set = pod.is_of_a_set() && !pod.is_retired(),
          .stops_last = pod.is_assigned() && pod.view().controller_kind().stops_last};
}

// Only a node that has others beside it can be left by a load balancer. It serves a Local one by its own pods.
std::optional<shutdown::Notice> notice_for(const NetworkView& network) {
  std::optional<shutdown::Notice> notice;
  for (const auto& [key, service] : network.services) {
    if (!service.balancer || !network.is_wanted || network.cluster_network.peers.empty()) continue;
    if (!notice) notice.emplace();
    if (!service.keeps_external_local) continue;
    for (const api::ServiceEndpoint& endpoint : service.endpoints) notice->members.insert(endpoint.pod);
  }
  return notice;
}

// Leaves out containers that had ended before `since`.
std::vector<shutdown::Trace> shutdown_traces(const Pod& pod, Instant since) {
  std::vector<shutdown::Trace> traces;
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    const ContainerSpec& spec = pod.spec.containers[index];
    const auto& run = pod.container(index).current;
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

}  // namespace

void NodeShutdown::restore(shutdown::Report report) {
  if (!facts_.boot({}).has(report)) return;
  execution_.emplace(std::move(report));
  for (const shutdown::Member& member : execution_->report().plan.members()) {
    if (!pods_.contains(member.id)) execution_->record(member.id, member.traces, true);
  }
}

shutdown::Plan NodeShutdown::plan() const {
  std::vector<shutdown::Member> members;
  for (const auto& [uid, pod] : pods_) {
    if (pod.may_have_processes()) members.push_back(shutdown_member(pod));
  }
  return shutdown::make_plan(facts_.settings.shutdown, std::move(members), notice_for(network_));
}

void NodeShutdown::begin(shutdown::Cause cause, Moment now) {
  if (is_under_way()) return;
  execution_.emplace(
      shutdown::Report{cause, facts_.boot_id, now.monotonic, now.wall, plan(), {}, {}, facts_.soft_reboots});
  pods_.mark_all_dirty();
}

void NodeShutdown::cancel(Instant now) {
  if (!is_under_way()) return;
  execution_->cancel(now);
  pods_.mark_all_dirty();
}

std::optional<shutdown::StopWindow> NodeShutdown::stop_window_of(const Pod& pod, Instant now) const {
  if (execution_->includes(pod.uid())) return execution_->stop_window_of(pod.uid());
  if (!pod.is_admitted() || pod.stop() || pod.completed()) return std::nullopt;
  return shutdown::StopWindow{now, now + pod.spec.grace, now + pod.spec.grace};
}

void NodeShutdown::record_progress(const Pod& pod) {
  if (is_under_way() && execution_->includes(pod.uid()))
    execution_->record(pod.uid(), shutdown_traces(pod, execution_->report().began), !pod.may_have_processes());
}

void NodeShutdown::advance(Instant now) {
  if (!execution_) return;
  for (const std::string& uid : execution_->advance(now)) {
    if (pods_.contains(uid)) pods_.mark_dirty(uid);
  }
}

}  // namespace podkeeper::agent
