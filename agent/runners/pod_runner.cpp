#include "agent/runners/pod_runner.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/requests/shim_requests.h"
#include "base/os/log.h"
#include "base/os/state_file.h"
#include "base/overloaded.h"
#include "manifests/values/signals.h"

namespace podkeeper::agent {
namespace {

void log_event(const Pod& pod, const Event& event) {
  log::write(event.warning, pod.spec.display_name() + ": " + event.message,
             {{"POD_NAME", pod.spec.key.name},
              {"POD_NAMESPACE", pod.spec.key.ns},
              {"POD_UID", pod.uid()},
              {"EVENT_REASON", event.reason}});
}

}  // namespace

using runtime::ShimLink;

Result<void> PodRunner::restore() {
  const StateDir& state = node_.facts().state;
  std::vector<PodRecord> records;
  auto orphans = find_cgroups();
  for (const std::string& uid : list_directory(state.pods()).value_or({})) {
    const auto stored = read_state_file(state.pod_record(uid));
    if (!stored && !stored.error().is(ErrorKind::kDamaged) && !stored.error().is_errno(ENOENT) &&
        !stored.error().is_errno(ENOTDIR))
      return stored.error();
    PodRecord record = stored ? PodRecord::decode(*stored) : PodRecord{};
    if (record.uid == uid && record.manifest.document.is_object()) {
      record.manifest.document = manifests::renormalize(record.manifest.document);
      records.push_back(std::move(record));
      orphans.erase(uid);
      continue;
    }
    if (!stored && stored.error().is(ErrorKind::kDamaged))
      log::warn(stored.error().message + "; its pod is stopped and started afresh");
    orphans.try_emplace(uid);
  }
  for (PodRecord& record : records) node_.restore(std::move(record), Moment::now());
  for (auto& [uid, cgroups] : orphans) stop_orphan(uid, std::move(cgroups));
  return {};
}

// By the uid of their pod.
std::map<std::string, std::vector<Path>> PodRunner::find_cgroups() const {
  std::map<std::string, std::vector<Path>> found;
  for (const std::string& name : list_directory(options_.cgroup_root).value_or({})) {
    const auto parts = split(name, '.');
    if (name.starts_with(options_.cgroup_tag) && parts.size() == 3)
      found[std::string{parts[1]}].push_back(options_.cgroup_root / name);
  }
  return found;
}

void PodRunner::stop_orphan(const std::string& uid, std::vector<Path> cgroups) {
  if (!cgroups.empty()) log::warn("pod " + uid + " runs without a record, and is stopped before any other starts");
  const ShimLink::Callbacks callbacks{
      [this, uid](const runtime::ShimReport&) { orphans_.at(uid)->send({.exit = true}); },
      [this, uid] {
        forget(uid);
        orphans_.erase(uid);
        options_.on_change();
      }};
  orphans_[uid] =
      std::make_unique<ShimLink>(loop_, node_.facts().state.shim_socket(uid), std::move(cgroups), callbacks);
  orphans_[uid]->adopt();
}

void PodRunner::perform(const Actions& actions) {
  for (const Action& action : actions) perform(action);
  images_.follow();
}

void PodRunner::perform(const Action& action) {
  const auto pod = [&]() -> const Pod& { return node_.pods().at(action.uid); };
  const auto link = [&]() -> ShimLink& { return *links_.at(action.uid); };
  std::visit(Overloaded{
                 [&](const StopContainer& stop) { link().send({.stop = stop_request(pod(), stop, node_.facts())}); },
                 [&](const SignalContainer& late) {
                   const int signal = manifests::signal_number(pod().stop_signal(late.container)).value_or(SIGTERM);
                   link().signal_container(late.container, late.pid, signal);
                 },
                 [&](const KillContainer& kill) { link().kill_container(kill.container); },
                 [&](const StartContainer& wanted) { start(action.uid, wanted.request); },
                 [&](const FetchImage& fetch) { images_.fetch(action.uid, fetch.image_request); },
                 [&](const CheckFiles& check) { check_files(action.uid, check.needed); },
                 [&](const RenewLease&) {
                   link().send({.renew = runtime::LeaseRequest{pod().live.lease, pod().record().cgroups}});
                 },
                 [&](const SyncVolumes& wanted) { sync(action.uid, wanted.folders); },
                 [&](const UpdateVolumes& update) { link().send({.update = update.request}); },
                 [&](const UpdateFileOverrides& update) { link().send({.file_override = update.request}); },
                 [&](const AwaitDrain& drain) { link().send({.drain = drain.request}); },
                 [&](const RunProbe& wanted) { probe(pod(), wanted); },
                 [&](const ClearVolumes& clear) { housekeeper_.clear_volumes(action.uid, clear); },
                 [&](const SavePod&) { save(pod()); },
                 [&](const LaunchShim&) { launch(pod()); },
                 [&](const AdoptShim&) { link_to(pod()).adopt(); },
                 [&](const ReleaseShim&) { link().send({.exit = true}); },
                 [&](const Announce& announce) { log_event(pod(), announce.event); },
                 [&](const ForgetPod&) { forget(action.uid); },
             },
             action.what);
}

void PodRunner::start(const std::string& uid, const StartRequest& request) {
  links_.at(uid)->send({.start = request});
  if (request.sandbox.image && request.run > 0)
    housekeeper_.clear_layer(node_.facts().state.layer(uid, request.container, request.run - 1));
}

void PodRunner::forget(const std::string& uid) {
  writer_.remove(node_.facts().state.pod(uid));
  housekeeper_.expect_log_removal();
}

ShimLink& PodRunner::link_to(const Pod& pod) {
  std::vector<Path> cgroups{pod.record().cgroups.begin(), pod.record().cgroups.end()};
  std::erase_if(cgroups, [&](const Path& path) { return !path.filename().native().starts_with(options_.cgroup_tag); });
  const ShimLink::Callbacks callbacks{
      [this, uid = pod.uid()](const runtime::ShimReport& report) {
        // A run that begins removes the log of the run before the last.
        if (std::ranges::any_of(report.runs, [](const RunStatus& run) { return run.run > 1; }))
          housekeeper_.expect_log_removal();
        node_.shim_reported(uid, report, Moment::now());
        options_.on_change();
      },
      [this, uid = pod.uid()] {
        links_.erase(uid);
        node_.shim_gone(uid, Moment::now());
        options_.on_change();
      }};
  return *(links_[pod.uid()] = std::make_unique<ShimLink>(loop_, node_.facts().state.shim_socket(pod.uid()),
                                                          std::move(cgroups), callbacks));
}

void PodRunner::launch(const Pod& pod) {
  const auto launched = link_to(pod).launch({options_.shim_program, pod.spec.display_name(), options_.shim_cgroup});
  if (launched) return;
  links_.erase(pod.uid());
  node_.shim_failed(pod.uid(), launched.error(), Moment::now());
  options_.on_change();
}

void PodRunner::probe(const Pod& pod, const RunProbe& wanted) {
  probes_.run(pod, wanted, node_.facts(), [this, uid = pod.uid(), wanted](const ProbeResult& result) {
    if (node_.probe_finished(uid, wanted, result, Moment::now())) options_.on_change();
  });
}

void PodRunner::sync(const std::string& uid, const std::vector<Path>& folders) {
  // A thread for each, so that one pod's dead file server keeps no other from moving.
  syncers_.try_emplace(uid, loop_)
      .first->second.run(
          [folders]() -> Result<void> {
            for (const Path& path : folders) {
              // A socket or a device has nothing to sync, and to open it could have effects.
              if (struct stat info{};
                  ::stat(path.c_str(), &info) == 0 && !S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode))
                continue;
              const auto folder = open_file(path, O_RDONLY | O_NONBLOCK);
              if (!folder && !folder.error().is_errno(ENOENT)) return folder.error();
              if (folder && ::syncfs(folder->get()) != 0) return os_error("sync", path);
            }
            return {};
          },
          [this, uid](const Result<void>& result) {
            loop_.post([this, uid, result] {
              syncers_.erase(uid);
              node_.volumes_synced(uid, result, Moment::now());
              options_.on_change();
            });
          });
}

void PodRunner::check_files(const std::string& uid, const NeededFiles& needed) {
  // A thread for each, so that one pod's dead file server holds up no other's edit.
  const auto worker = file_checkers_.emplace(file_checkers_.end(), loop_);
  worker->run(std::bind_front(find_missing, needed), [this, worker, uid, needed](const std::string& missing) {
    loop_.post([this, worker] { file_checkers_.erase(worker); });
    node_.declared().files_checked(uid, needed, missing, Moment::now());
    options_.on_change();
  });
}

void PodRunner::save(const Pod& pod) {
  const Path path = node_.facts().state.pod_record(pod.uid());
  writer_.write(
      path,
      [this, uid = pod.uid()] {
        return node_.pods().contains(uid) ? node_.pods().at(uid).record().encode() : json::object{};
      },
      [this, uid = pod.uid(), revision = pod.revision()](const Result<void>& result) {
        node_.pod_saved(uid, revision, result, Moment::now());
        options_.on_change();
      });
}

}  // namespace podkeeper::agent
