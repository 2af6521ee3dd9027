#include "tests/sim/simulated_node.h"

#include <cassert>
#include <stdexcept>

#include "base/json_fields.h"
#include "base/overloaded.h"

namespace podkeeper::testing {

using runtime::RunStatus;

SimulatedNode::SimulatedNode(const std::string& settings) {
  const agent::SettingsFile file = agent::parse_settings(settings);
  assert(!has_errors(file.diagnostics));
  settings_ = file.settings;
  start_agent();
}

void SimulatedNode::run(const PodBuilder& pod, Program program) {
  programs_[pod.name()] = program;
  declare(pod.yaml());
}

void SimulatedNode::declare(const std::string& yaml) {
  const manifests::ManifestFile file = manifests::parse_manifests(yaml);
  if (file.objects.empty()) throw std::runtime_error{file.diagnostics.at(0).format("manifest")};
  for (const manifests::Object& object : file.objects) {
    directory_[object.key()] = {object, file.objects.front().key().name + ".yaml"};
    if (node_) node_->declare(object.key(), directory_[object.key()]);
  }
  advance(0s);
}

void SimulatedNode::remove(const std::string& name, const std::string& kind) {
  const manifests::ObjectKey key{kind, kind == "Pod" ? "default" : "", name};
  directory_.erase(key);
  if (node_) node_->declare(key, std::nullopt);
  advance(0s);
}

void SimulatedNode::shut_down() {
  node_->begin_shutdown(shutdown::Cause::kCommand, moment());
  advance(0s);
}

void SimulatedNode::cancel() {
  node_->cancel_shutdown(now_);
  advance(0s);
}

void SimulatedNode::advance(Duration duration) {
  const Instant end = now_ + duration;
  while (true) {
    step_agent();
    std::optional<Instant> next = node_ ? node_->next_wake() : std::nullopt;
    if (!future_.empty()) keep_earliest(next, future_.begin()->first);
    if (!next || *next > end) break;
    now_ = std::max(now_, *next);
    if (!future_.empty() && future_.begin()->first <= now_) future_.extract(future_.begin()).mapped()();
  }
  now_ = end;
}

void SimulatedNode::crash_agent() {
  node_.reset();
  ++agent_number_;
  for (auto& [uid, shim] : shims_) shim.connected = false;
}

void SimulatedNode::start_agent() {
  node_ = std::make_unique<agent::Node>(agent::Node::Options{settings_, std::to_string(boot_), "", true, true,
                                                             [this] { return "uid" + std::to_string(++uids_); }});
  opened_ = false;
  for (const auto& [uid, text] : stored_pods_) node_->restore(from_json<agent::Pod>(*parse_json(text)), moment());
  if (!stored_report_.empty()) node_->restore(from_json<shutdown::Report>(*parse_json(stored_report_)));
  for (const auto& [key, declaration] : directory_) node_->declare(key, declaration);
  // A shim whose pod was never recorded has run nothing, and the real agent dismisses it.
  std::erase_if(shims_, [this](const auto& entry) {
    return !stored_pods_.contains(entry.first) && entry.second.processes.empty();
  });
  advance(0s);
}

void SimulatedNode::kill_shim(const std::string& name) {
  const auto found = std::ranges::find_if(shims_, [&](const auto& entry) { return entry.second.pod == name; });
  if (found != shims_.end()) end_shim(std::string{found->first});
  advance(0s);
}

void SimulatedNode::reboot() {
  crash_agent();
  shims_.clear();
  future_.clear();
  ++boot_;
  start_agent();
}

void SimulatedNode::set_latency(Duration longest, unsigned seed) {
  latency_ = longest;
  random_.seed(seed);
}

void SimulatedNode::later(const std::string& queue, std::function<void()> effect) {
  Instant& end = queue_ends_[queue];
  end = std::max(end, now_ + Duration{random_() % (latency_.count() + 1)});
  future_.emplace(end, std::move(effect));
}

void SimulatedNode::to_agent(const std::string& queue, std::function<void()> effect) {
  later(queue, [this, number = agent_number_, effect = std::move(effect)] {
    if (number == agent_number_) effect();
  });
}

void SimulatedNode::step_agent() {
  if (!node_) return;
  if (!opened_ && !node_->is_adopting()) {
    opened_ = true;
    node_->open();
  }
  for (const agent::Action& action : node_->step(moment())) perform(action);
  if (!node_->take_report_changed()) return;
  to_agent("disk", [this] {
    if (!disk_full_) stored_report_ = to_text(to_json(*node_->shutdown_report()));
  });
}

void SimulatedNode::perform(const agent::Action& action) {
  const std::string uid = action.uid;
  const auto pod = [&]() -> const agent::Pod& { return node_->pods().at(uid); };
  const auto start = [&](const agent::StartContainer& request) {
    to_shim(uid, [=, this, name = pod().spec.containers[request.container].name](Shim& shim) {
      const auto old = shim.processes.find(name);
      if (old != shim.processes.end() && (!old->second.status.finished_at || old->second.status.run >= request.run))
        return;
      const auto previous = old == shim.processes.end() ? std::nullopt : std::optional{old->second.status};
      shim.processes[name] = {
          {.container = name, .run = request.run, .pid = 1, .started_at = now_}, previous, programs_[shim.pod]};
      note(shim.pod, "start");
      most_copies_ = std::max(most_copies_, copies_running(shim.pod));
      run_process(uid, name);
    });
  };
  const auto stop = [&](const agent::StopContainer& request) {
    to_shim(uid, [=, this, name = pod().spec.containers[request.container].name](Shim& shim) {
      RunStatus& status = shim.processes.at(name).status;
      if (status.run != request.run || status.finished_at) return;
      if (!status.stop) status.stop_began_at = now_;
      if (!status.stop && request.run_pre_stop) {
        status.pre_stop = runtime::HookStatus{};
        note(shim.pod, "preStop");
      }
      status.stop = status.stop.value_or(request.times).tightened_by(request.times);
      run_process(uid, name);
    });
  };
  const auto save = [&](const agent::SavePod&) {
    to_agent("disk", [this, uid, revision = pod().revision] {
      if (!disk_full_ && node_->pods().contains(uid)) stored_pods_[uid] = to_text(to_json(node_->pods().at(uid)));
      node_->pod_saved(uid, revision, disk_full_ ? Error{"No space left on device"} : Result<void>{}, moment());
    });
  };
  std::visit(Overloaded{start, stop, save,
                        [&](const agent::LaunchShim&) {
                          assert(!shims_.contains(uid));
                          shims_[uid] = {pod().spec.key.name};
                          greet(uid);
                        },
                        [&](const agent::AdoptShim&) { greet(uid); },
                        [&](const agent::ReleaseShim&) { to_shim(uid, [this, uid](Shim&) { end_shim(uid); }); },
                        [&](const agent::ForgetPod&) { to_agent("disk", [this, uid] { stored_pods_.erase(uid); }); },
                        [](const agent::KillContainer&) {}, [](const agent::Announce&) {}},
             action.what);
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
    to_agent("from " + uid, [this, uid, runs] { node_->shim_reported(uid, runs, moment()); });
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

void SimulatedNode::run_process(const std::string& uid, const std::string& container) {
  if (!shims_.contains(uid) || !shims_[uid].processes.contains(container)) return;
  Shim& shim = shims_[uid];
  Process& process = shim.processes[container];
  if (const auto next = next_change(shim.pod, process); next && *next - now_ < kForever / 2) {
    future_.emplace(*next, [this, uid, container] { run_process(uid, container); });
  }
  if (shim.connected)
    to_agent("from " + uid, [this, uid, status = process.status] { node_->shim_reported(uid, {status}, moment()); });
}

std::optional<Instant> SimulatedNode::next_change(const std::string& pod, Process& process) {
  RunStatus& status = process.status;
  const Program& program = process.program;
  while (!status.finished_at) {
    const Instant hook_ends = status.hook_running() ? *status.stop_began_at + program.hook_takes : Instant::max();
    if (hook_ends <= now_) status.pre_stop = {now_, 0, ""};
    const Instant exits =
        std::min(status.started_at + program.runs_for, status.signalled_at.value_or(now_ + kForever) + program.lingers);
    const runtime::StopStep step = next_stop_step(status, now_);
    if (exits <= now_ || (status.killed_at && !program.unkillable)) {
      status.exit_code = status.killed_at ? 137 : program.exit_code;
      status.finished_at = now_;
      if (status.hook_running()) status.pre_stop->ended_at = now_;
      if (!status.killed_at) note(pod, "exit");
    } else if (std::holds_alternative<runtime::SendStopSignal>(step)) {
      status.signalled_at = now_;
      note(pod, "SIGTERM");
    } else if (std::holds_alternative<runtime::KillAll>(step)) {
      status.killed_at = now_;
      note(pod, "SIGKILL");
    } else {
      const auto* wake = std::get_if<runtime::WakeAt>(&step);
      return std::min(
          {exits, status.hook_running() ? hook_ends : Instant::max(), wake != nullptr ? wake->time : Instant::max()});
    }
  }
  return std::nullopt;
}

const agent::Pod& SimulatedNode::find(const std::string& name) const {
  for (const auto& [uid, pod] : node_->pods()) {
    if (pod.spec.key.name == name && !pod.retired) return pod;
  }
  throw std::runtime_error{"there is no pod " + name};
}

std::vector<Happening> SimulatedNode::timeline(const std::string& name) const {
  std::vector<Happening> found;
  for (const auto& [pod, happening] : history_) {
    if (pod == name) found.push_back(happening);
  }
  return found;
}

int SimulatedNode::copies_running(const std::string& name) const {
  return static_cast<int>(std::ranges::count_if(shims_, [&](const auto& entry) {
    return entry.second.pod == name && std::ranges::any_of(entry.second.processes, [](const auto& process) {
             return !process.second.status.finished_at;
           });
  }));
}

std::vector<std::string> SimulatedNode::leftovers() const {
  std::vector<std::string> found;
  found.reserve(shims_.size() + 1);
  for (const auto& [uid, shim] : shims_) found.push_back("the shim of " + shim.pod);
  if (node_->next_wake()) found.emplace_back("a timer");
  return found;
}

}  // namespace podkeeper::testing
