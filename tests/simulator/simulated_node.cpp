// The half of a SimulatedNode that drives the agent: its clock, its disk and its actions.
#include "tests/simulator/simulated_node.h"

#include <cassert>
#include <span>
#include <stdexcept>

#include "agent/lifecycle/pod_status.h"
#include "agent/node/network_plan.h"
#include "base/base64.h"
#include "base/json_fields.h"
#include "base/overloaded.h"
#include "tests/simulator/unsaved_change.h"
#include "tests/support/system.h"

namespace podkeeper::testing {

SimulatedNode::SimulatedNode(const std::string& settings, std::string name) : name_{std::move(name)} {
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
    if (node_) node_->declared().declare(object.key(), directory_[object.key()]);
  }
  advance(0s);
}

void SimulatedNode::remove(const std::string& name, const std::string& kind) {
  const manifests::ObjectKey key{kind, kind == "PriorityClass" ? "" : "default", name};
  directory_.erase(key);
  if (node_) node_->declared().declare(key, std::nullopt);
  advance(0s);
}

void SimulatedNode::shut_down() {
  node_->shutdown().begin(shutdown::Cause::kCommand, moment());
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
    const auto next = next_event();
    if (!next || kEpoch + *next > end) break;
    now_ = kEpoch + *next;
    if (!future_.empty() && future_.begin()->first <= now_) future_.extract(future_.begin()).mapped()();
  }
  now_ = end;
}

std::optional<Duration> SimulatedNode::next_event() const {
  std::optional<Instant> next;
  if (node_ && !is_frozen_) {
    next = node_->pods().has_dirty() ? now_ : node_->next_wake();
    if (alarm_ > now_) keep_earliest(next, alarm_);
  }
  if (!future_.empty()) keep_earliest(next, future_.begin()->first);
  return next ? std::optional{std::max(*next, now_) - kEpoch} : std::nullopt;
}

void SimulatedNode::deliver_to_agent(std::function<void()> effect) {
  if (!node_) return;
  is_frozen_ ? while_frozen_.push_back(std::move(effect)) : effect();
  advance(0s);
}

void SimulatedNode::thaw_agent() {
  is_frozen_ = false;
  // Its timers may be seen to before it reads what has piled up.
  if (random_() % 2 == 0) step_agent();
  for (const auto& effect : std::exchange(while_frozen_, {})) effect();
  advance(0s);
}

void SimulatedNode::crash_agent() {
  is_frozen_ = false;
  while_frozen_.clear();
  node_.reset();
  ++agent_number_;
  for (auto& [uid, shim] : shims_) shim.connected = false;
}

void SimulatedNode::start_agent() {
  if (std::exchange(is_off_, false)) booted_at_ = now_;
  node_ = std::make_unique<agent::Node>(
      agent::NodeFacts{.settings = settings_,
                       .state = {"/state"},
                       .name = name_,
                       .address = "192.0.2." + std::to_string(name_.empty() ? 1 : name_.front()),
                       .boot_id = std::to_string(boot_),
                       .soft_reboots = soft_reboots_,
                       .cgroup_prefix = "/cgroup/",
                       .enforces_cpu = true,
                       .enforces_memory = true,
                       .capacity = kCapacity},
      [this] { return "uid" + std::to_string(++uids_); });
  opened_ = false;
  planned_revision_ = -1;
  for (const auto& [uid, record] : stored_pods_) node_->restore(agent::PodRecord::decode(record), moment());
  for (const auto& [uid, pod] : node_->pods()) requested_records_[uid] = {pod.revision(), pod.record()};
  shutdown::History history{.last_boot = stored_boot_};
  if (!stored_report_.empty()) history.report = from_json<shutdown::Report>(*parse_json(stored_report_));
  node_->restore(history, moment());
  boot_record_ = history.record_for(node_->facts().boot(moment().wall));
  for (const auto& [key, declaration] : directory_) node_->declared().declare(key, declaration);
  // A shim whose pod was never recorded has run nothing, and the real agent dismisses it.
  std::erase_if(shims_, [this](const auto& entry) {
    return !stored_pods_.contains(entry.first) && entry.second.processes.empty();
  });
  if (on_agent_start) on_agent_start();
  advance(0s);
}

void SimulatedNode::power_off() {
  crash_agent();
  shims_.clear();
  future_.clear();
  unsynced_.clear();
  network_ = {};
  is_off_ = true;
  ++boot_;
}

void SimulatedNode::reboot() {
  power_off();
  start_agent();
}

void SimulatedNode::soft_reboot() {
  crash_agent();
  shims_.clear();
  future_.clear();
  ++soft_reboots_;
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
    if (number == agent_number_) is_frozen_ ? while_frozen_.push_back(effect) : effect();
  });
}

void SimulatedNode::step_agent() {
  if (!node_ || is_frozen_) return;
  if (!opened_ && !node_->is_adopting()) {
    opened_ = true;
    node_->open(moment());
  }
  const agent::Actions actions = node_->step(moment());
  for (const agent::Action& action : actions) perform(action);
  check_records();
  follow_network();
  if (on_step) on_step(actions);
  if (opened_ && !std::exchange(boot_record_.runs_pods, true)) {
    to_agent("disk", [this] {
      if (!disk_full_) stored_boot_ = boot_record_;
    });
  }
  if (!node_->shutdown().take_report_changed()) return;
  to_agent("disk", [this] {
    if (!disk_full_) stored_report_ = to_text(to_json(*node_->shutdown().report()));
  });
}

// After a step, every edit has been requested to be saved, and no record has changed without an edit.
void SimulatedNode::check_records() const {
  for (const auto& [uid, pod] : node_->pods()) {
    const auto& [revision, record] = requested_records_.at(uid);
    const std::string_view field = revision == pod.revision() ? unsaved_change(record, pod.record()) : "revision";
    if (!field.empty())
      throw std::logic_error{"the " + std::string{field} + " of " + pod.spec.key.name +
                             " changed, and is not being saved"};
  }
}

void SimulatedNode::follow_network() {
  const std::int64_t revision = node_->network().revision();
  if (!node_->network().view().is_wanted || std::exchange(planned_revision_, revision) == revision) return;
  to_agent("network", [this, revision, plan = plan_network(*node_)] {
    network_ = plan;
    std::string key = plan.topology.node_name;
    key.resize(32, '.');
    runtime::NetworkReport report{
        .has_bridge = true, .serves_names = true, .tunnel = {.public_key = encode_base64(key)}};
    for (const runtime::BalancedPort& port : plan.balanced_ports)
      (port.is_host_port ? report.taken_ports : report.open_ports).push_back(port.name);
    node_->network_applied(revision, report);
  });
}

void SimulatedNode::perform(const agent::Action& action) {
  const std::string uid = action.uid;
  const auto pod = [&]() -> const agent::Pod& { return node_->pods().at(uid); };
  const auto start = [&](const agent::StartContainer& wanted) {
    to_shim(uid, [this, uid, wanted, specs = pod().spec.containers](Shim& shim) {
      for (const agent::ContainerSpec& earlier : std::span{specs}.first(wanted.container)) {
        const auto found = shim.processes.find(earlier.name);
        const bool succeeded = found != shim.processes.end() && found->second.status.exit_code == 0;
        if (earlier.role == agent::Role::kInit && !succeeded) premature_starts_.push_back(wanted.request.container);
      }
      start_process(uid, shim, wanted.request);
    });
  };
  const auto stop = [&](const agent::StopContainer& request) {
    to_shim(uid, [=, this, name = pod().spec.containers[request.container].name](Shim& shim) {
      stop_process(uid, shim, name, request);
    });
  };
  const auto save = [&](const agent::SavePod&) {
    requested_records_[uid] = {pod().revision(), pod().record()};
    to_agent("disk", [this, uid, revision = pod().revision()] {
      if (!disk_full_ && node_->pods().contains(uid)) stored_pods_[uid] = node_->pods().at(uid).record().encode();
      node_->pod_saved(uid, revision, disk_full_ ? Error{"No space left on device"} : Result<void>{}, moment());
    });
  };
  const auto extend = [&](const agent::RenewLease&) {
    to_shim(uid, [this, uid, lease = pod().live.lease](Shim& shim) { renew(uid, shim, lease); });
  };
  const auto sync = [&](const agent::SyncVolumes&) {
    to_agent("sync", [this, uid] {
      if (syncs_fail) return node_->volumes_synced(uid, Error{"Input/output error"}, moment());
      if (!shims_.contains(uid) || !shims_[uid].is_running()) unsynced_.erase(uid);
      node_->volumes_synced(uid, {}, moment());
    });
  };
  const auto drain = [&](const agent::AwaitDrain& /*wanted*/) {
    future_.emplace(now_ + requests_take, [this, uid] {
      to_agent("from " + uid, [this, uid] {
        if (shims_.contains(uid) && shims_[uid].connected) node_->shim_reported(uid, {.drained = true}, moment());
      });
    });
  };
  const auto check = [&](const agent::CheckFiles& wanted) {
    to_agent("files", [this, uid, wanted] { node_->declared().files_checked(uid, wanted.needed, "", moment()); });
  };
  std::visit(Overloaded{start, stop, save, extend, sync, drain, check, [](const agent::UpdateFileOverrides&) {},
                        [&](const agent::LaunchShim&) {
                          assert(!shims_.contains(uid));
                          shims_[uid] = {.pod = pod().spec.key.name, .cpu = pod().spec.requests.cpu};
                          greet(uid);
                        },
                        [&](const agent::AdoptShim&) { greet(uid); },
                        [&](const agent::ReleaseShim&) { to_shim(uid, [this, uid](Shim&) { end_shim(uid); }); },
                        [&](const agent::ForgetPod&) { to_agent("disk", [this, uid] { stored_pods_.erase(uid); }); },
                        [&](const agent::RunProbe& probe) { run_probe(pod(), probe); },
                        [&](const agent::FetchImage& fetch) { pull(pod(), fetch.image_request); },
                        [&](const agent::ClearVolumes&) { ++volumes_cleared_; }, [](const agent::UpdateVolumes&) {},
                        [](const agent::SignalContainer&) {}, [](const agent::KillContainer&) {},
                        [](const agent::Announce&) {}},
             action.what);
}

void SimulatedNode::pull(const agent::Pod& pod, const agent::ImageRequest& image_request) {
  note(pod.spec.key.name, image_request.container, "pull");
  to_agent("images",
           [this, uid = pod.uid(), image_request] { node_->images().pull_begun(uid, image_request, moment()); });
  future_.emplace(now_ + pull_takes, [this, uid = pod.uid(), image_request] {
    to_agent("images", [this, uid, image_request] {
      const agent::ImageAnswer answer{{.id = "1"}};
      const bool is_there = registry.contains(image_request.query.pull.name);
      node_->images().fetched(uid, image_request,
                              is_there ? Result<agent::ImageAnswer>{answer} : Error{"manifest unknown"}, moment());
    });
  });
}

void SimulatedNode::run_probe(const agent::Pod& pod, const agent::RunProbe& probe) {
  const std::string& name = pod.spec.key.name;
  probe_times_[name].push_back(now());
  to_agent("probes", [this, uid = pod.uid(), probe,
                      verdict = verdicts_.try_emplace({name, probe.kind}, usual_verdict).first->second] {
    const bool passed = verdict == agent::ProbeResult::Verdict::kPassed;
    node_->probe_finished(uid, probe, {verdict, passed ? "" : "at " + format_duration(now())}, moment());
  });
}

void SimulatedNode::survey(const agent::Levels& levels, const std::map<std::string, agent::PodUsage>& usage) {
  node_->observe_levels(levels, now_);
  std::map<std::string, agent::PodUsage> by_uid;
  for (const agent::Pod* pod : node_->evictor().pods_to_measure()) {
    const auto found = usage.find(pod->spec.key.name);
    by_uid[pod->uid()] = found == usage.end() || pod->record().gone ? agent::PodUsage{} : found->second;
  }
  node_->evictor().observe_usage(by_uid, moment());
  advance(0s);
}

const agent::Pod& SimulatedNode::find(const std::string& name) const {
  for (const auto& [uid, pod] : node_->pods()) {
    if (pod.spec.key.name == name && !pod.record().retired) return pod;
  }
  throw std::runtime_error{"there is no pod " + name};
}

std::string SimulatedNode::status(const std::string& name, const std::string& path) const {
  return at_path(pod_document(find(name), "node", ""), "status." + path).spelling();
}

std::vector<Happening> SimulatedNode::timeline(const std::string& name) const {
  std::vector<Happening> found;
  for (const auto& [pod, happening] : history_) {
    if (pod == name) found.push_back(happening);
  }
  return found;
}

const shutdown::Member* SimulatedNode::shutdown_member(const std::string& name) const {
  if (!node_ || !node_->shutdown().is_under_way()) return nullptr;
  const shutdown::Report& report = *node_->shutdown().report();
  for (const shutdown::Tier& tier : report.plan.tiers) {
    const auto member = std::ranges::find(tier.members, name, &shutdown::Member::name);
    if (member == tier.members.end() || !node_->pods().contains(member->id)) continue;
    const auto& stop = node_->pods().at(member->id).stop();
    if (!stop || stop->began >= report.began) return &*member;
  }
  return nullptr;
}

std::vector<std::string> SimulatedNode::leftovers() const {
  std::vector<std::string> found;
  found.reserve(shims_.size() + 1);
  for (const auto& [uid, shim] : shims_) found.push_back("the shim of " + shim.pod);
  if (node_->next_wake()) found.emplace_back("a timer");
  return found;
}

}  // namespace podkeeper::testing
