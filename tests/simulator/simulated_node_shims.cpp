// The half of a SimulatedNode that plays the shims and their processes.
#include "tests/simulator/simulated_node.h"

namespace podkeeper::testing {

using runtime::RunStatus;

bool SimulatedNode::Shim::is_running() const {
  return std::ranges::any_of(processes, [](const auto& process) { return !process.second.status.finished_at; });
}

void SimulatedNode::set_program_of_running(const std::string& pod, Program program) {
  for (auto& [uid, shim] : shims_) {
    for (auto& [container, process] : shim.processes) {
      if (shim.pod == pod) process.program = program;
    }
  }
}

void SimulatedNode::crash_pod(const std::string& name) {
  for (auto& [uid, shim] : shims_) {
    for (auto& [container, process] : shim.processes) {
      if (shim.pod != name) continue;
      process.program.runs_for = 0s;
      run_process(uid, container);
    }
  }
  advance(0s);
}

void SimulatedNode::kill_shim(const std::string& name) {
  const auto found = std::ranges::find_if(shims_, [&](const auto& entry) { return entry.second.pod == name; });
  if (found != shims_.end()) end_shim(std::string{found->first});
  advance(0s);
}

void SimulatedNode::greet(const std::string& uid) {
  to_agent("to " + uid, [this, uid] {
    if (!shims_.contains(uid)) return node_->shim_gone(uid, moment());
    shims_[uid].connected = true;
    std::vector<RunStatus> runs;
    for (const auto& [name, process] : shims_[uid].processes) {
      if (process.previous) runs.push_back(*process.previous);
      runs.push_back(process.status);
    }
    to_agent("from " + uid, [this, uid, runs] { node_->shim_reported(uid, {.runs = runs}, moment()); });
  });
}

void SimulatedNode::to_shim(const std::string& uid, std::function<void(Shim&)> request) {
  later("to " + uid, [this, uid, request = std::move(request), pod_shim = shims_.contains(uid)] {
    if (pod_shim && shims_.contains(uid)) request(shims_[uid]);
  });
}

void SimulatedNode::end_shim(const std::string& uid) {
  const bool connected = shims_.extract(uid).mapped().connected;
  // Behind the requests that are on their way, which no later shim may get.
  if (connected)
    to_agent("to " + uid, [this, uid] { to_agent("from " + uid, [this, uid] { node_->shim_gone(uid, moment()); }); });
}

void SimulatedNode::start_process(const std::string& uid, Shim& shim, const runtime::StartRequest& request) {
  const std::string& name = request.container;
  const auto old = shim.processes.find(name);
  if (old != shim.processes.end() && (!old->second.status.finished_at || old->second.status.run >= request.run)) return;
  if (request.lease) renew(uid, shim, request.lease->lease);
  if (shim.lease && !shim.lease->allows_running(since_boot())) {
    if (shim.connected)
      to_agent("from " + uid, [this, uid, name] { node_->shim_reported(uid, {.fenced_starts = {name}}, moment()); });
    return;
  }
  if (!request.sandbox.mounts.empty()) shim.folder = request.sandbox.mounts.front().source;
  if (request.network) shim.address = request.network->address;
  if (shim.folder.starts_with("/shared")) unsynced_.insert(uid);
  const auto previous = old == shim.processes.end() ? std::nullopt : std::optional{old->second.status};
  if (const auto chosen = program_for ? program_for(shim.pod) : std::nullopt) programs_[shim.pod] = *chosen;
  const auto own = programs_.find(shim.pod + "/" + name);
  shim.processes[name] = {
      {.container = name, .run = request.run, .pid = 1, .started_at = now_},
      previous,
      own != programs_.end() ? own->second : programs_.try_emplace(shim.pod, usual_program).first->second};
  if (request.post_start) shim.processes[name].status.post_start = runtime::HookStatus{};
  note(shim.pod, name, "start");
  most_copies_ = std::max(most_copies_, copies_running(shim.pod));
  run_process(uid, name);
}

void SimulatedNode::stop_process(const std::string& uid, Shim& shim, const std::string& name,
                                 const agent::StopContainer& request) {
  if (!shim.processes.contains(name)) return;
  RunStatus& status = shim.processes.at(name).status;
  if (status.run != request.run || status.finished_at) return;
  if (!status.stop) status.stop_began_at = now_;
  if (!status.stop) status.unhealthy = request.unhealthy;
  if (!status.stop && request.run_pre_stop) {
    status.pre_stop = runtime::HookStatus{};
    note(shim.pod, name, "preStop");
  }
  status.stop = status.stop.value_or(request.times).tightened_by(request.times);
  run_process(uid, name);
}

void SimulatedNode::renew(const std::string& uid, Shim& shim, const runtime::Lease& lease) {
  if (!has_fence || (shim.lease && lease.ends_at <= shim.lease->ends_at)) return;
  shim.lease = lease;
  future_.emplace(booted_at_ + lease.stop_at, [this, uid] { enforce_lease(uid); });
}

void SimulatedNode::enforce_lease(const std::string& uid) {
  const auto found = shims_.find(uid);
  const auto lease = found == shims_.end() ? std::nullopt : found->second.lease;
  if (!lease || lease->allows_running(since_boot())) return;
  for (auto& [name, process] : found->second.processes) {
    runtime::fence(process.status, now_, lease->kill_at() - since_boot());
    run_process(uid, name);
  }
}

void SimulatedNode::run_process(const std::string& uid, const std::string& container) {
  if (!shims_.contains(uid) || !shims_[uid].processes.contains(container)) return;
  Shim& shim = shims_[uid];
  Process& process = shim.processes[container];
  if (const auto next = next_change(shim.pod, process); next && *next - now_ < kForever / 2) {
    future_.emplace(*next, [this, uid, container] { run_process(uid, container); });
  }
  if (shim.connected)
    to_agent("from " + uid,
             [this, uid, status = process.status] { node_->shim_reported(uid, {.runs = {status}}, moment()); });
}

std::optional<Instant> SimulatedNode::next_change(const std::string& pod, Process& process) {
  RunStatus& status = process.status;
  const Program& program = process.program;
  while (!status.finished_at) {
    const Instant hook_ends = status.hook_running() ? *status.stop_began_at + program.hook_takes : Instant::max();
    if (hook_ends <= now_) status.pre_stop = {now_, 0, ""};
    const bool starting = status.post_start && !status.post_start->ended_at;
    const Instant post_start_ends = starting ? status.started_at + program.post_start_takes : Instant::max();
    if (post_start_ends <= now_) {
      status.post_start = {now_, program.post_start_exit_code, ""};
      continue;
    }
    const Instant exits =
        std::min(status.started_at + program.runs_for, status.signalled_at.value_or(now_ + kForever) + program.lingers);
    const runtime::StopStep step = next_stop_step(status, now_);
    if (exits <= now_ || (status.killed_at && !program.unkillable)) {
      status.exit_code = status.killed_at ? 137 : program.exit_code;
      status.finished_at = now_;
      if (status.hook_running()) status.pre_stop->ended_at = now_;
      if (!status.killed_at) note(pod, status.container, "exit");
    } else if (std::holds_alternative<runtime::SendStopSignal>(step)) {
      status.signalled_at = now_;
      note(pod, status.container, status.fenced ? "fenced" : "SIGTERM");
    } else if (std::holds_alternative<runtime::KillAll>(step)) {
      status.killed_at = now_;
      note(pod, status.container, "SIGKILL");
    } else {
      const auto* wake = std::get_if<runtime::WakeAt>(&step);
      return std::min({exits, post_start_ends, status.hook_running() ? hook_ends : Instant::max(),
                       wake != nullptr ? wake->time : Instant::max()});
    }
  }
  return std::nullopt;
}

void SimulatedNode::note(const std::string& pod, const std::string& container, const std::string& what) {
  const bool has_own_program = programs_.contains(pod + "/" + container);
  history_.emplace_back(pod, at(now(), has_own_program ? container + " " + what : what));
  if (on_happening) on_happening(pod, what);
}

std::vector<SimulatedNode::RunningPod> SimulatedNode::running_pods() const {
  std::vector<RunningPod> found;
  for (const auto& [uid, shim] : shims_) {
    if (shim.is_running()) found.push_back({uid, shim.pod, shim.cpu, shim.folder, shim.address});
  }
  return found;
}

int SimulatedNode::copies_running(const std::string& name) const {
  return static_cast<int>(std::ranges::count_if(
      shims_, [&](const auto& entry) { return entry.second.pod == name && entry.second.is_running(); }));
}

}  // namespace podkeeper::testing
