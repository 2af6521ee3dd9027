#include "coordinator/maintenance/calendar.h"

#include "coordinator/maintenance/roll_requests.h"
#include "coordinator/maintenance/volume_requests.h"
#include "coordinator/model/kind_handler.h"
#include "coordinator/model/timetable.h"

namespace podkeeper::coordinator {
namespace {

void follow_backup_schedule(Calendar::State& state, const ClusterView& view, Plan& plan) {
  const WallTime now = view.now.wall;
  if (state.schedule != view.settings.backup_schedule) {
    state.schedule = view.settings.backup_schedule;
    state.scheduled_since = now;
    state.last_due.reset();
  }
  const auto timetable = Timetable::of(state.schedule);
  if (!timetable) return;
  // A clock that was far ahead must not hold the backups up until it gets there again.
  if (state.last_due.value_or(state.scheduled_since) > now + 1h) state.last_due = state.scheduled_since = now;
  const WallTime last = state.last_due.value_or(state.scheduled_since);
  plan.look_again_in(timetable->wait(last, now));
  const auto due = timetable->latest(last, now);
  if (!due) return;
  state.last_due = due;
  const std::string run = "The backup that was due at " + format_rfc3339(*due);
  const auto is_at_work = [](const VolumeJob* job) { return !job->state.keep.empty() && !job->state.is_over(); };
  if (std::ranges::any_of(view.cluster.list<VolumeJob>(), is_at_work))
    return plan.warn("BackupMissed", run + " is left out, since the one before is still at work");
  if (now - *due > kBackupLateness || timetable->latest(last, *due - 1s))
    plan.warn("BackupMissed", run + " begins only now: the coordinator was not running");
  const auto jobs = request_volume_jobs({.operation = api::Operation::kBackup}, view, plan, view.settings.backup_keep);
  if (!jobs) plan.warn("BackupFailed", run + " cannot begin: " + jobs.error().message);
}

// Each window gets one roll, so one that stops is not begun again and again.
void follow_reboot_window(Calendar::State& state, const ClusterView& view, Plan& plan) {
  const auto& window = view.settings.reboot_window;
  const auto needs_reboot = [](const Node* node) { return node->is_ready() && node->health.needs_reboot; };
  if (!window || std::ranges::none_of(view.cluster.nodes(), needs_reboot)) return;
  const WallTime now = view.now.wall;
  plan.look_again_in(std::chrono::floor<std::chrono::minutes>(now) + 1min - now);
  const auto opened = opening_of(*window, now);
  if (!opened || opened == state.last_window) return;
  state.last_window = *opened;
  if (Roll::under_way(view.cluster) != nullptr) return;
  const api::RollRequest request{.if_needed = true, .is_unattended = true};
  const std::string refusal = request_roll(request, view, plan).refusal;
  if (refusal.empty()) return;
  // Nobody is there to read the refusal, so it is kept for `podkeeper status`.
  plan.put(Roll::document_of(
      {.request = request, .phase = api::Roll::Phase::kStopped, .message = refusal, .began = now, .ended = now}));
  plan.warn("RollStopped", "The rebootWindow has begun no roll: " + refusal);
}

Plan control_calendar(const StoredObject& calendar, const ClusterView& view) {
  Plan plan;
  Calendar::State state = as<Calendar>(calendar).state;
  follow_backup_schedule(state, view, plan);
  follow_reboot_window(state, view, plan);
  plan.put(Calendar::document_of(state));
  return plan;
}

bool is_of_the_past(const BackupRecord& record, const Cluster& cluster) {
  const auto parts = split(record.subject, '/');
  if (parts.size() == 2) return cluster.find<Claim>(std::string{parts[0]}, parts[1]) == nullptr;
  return record.subject != BackupRecord::kCluster && cluster.find_node(words(record.subject).back()) == nullptr;
}

Plan::Note event_for(const api::VolumeJob& job) {
  const std::string name{names_of(job.operation).at(static_cast<std::size_t>(job.operation))};
  const std::string reason = job.operation == api::Operation::kClusterBackup ? "Backup" : name;
  if (!job.error.empty()) return {true, reason + "Failed", job.subject() + ": " + job.error};
  return {false, reason + "Done",
          job.subject() + (job.to.empty() ? "" : " is on " + job.to) +
              (job.snapshot.empty() ? "" : " as of the snapshot " + job.snapshot)};
}

}  // namespace

void provide_calendar(const ClusterView& view, Plan& plan) {
  if (Calendar::in(view.cluster) == nullptr && (view.settings.reboot_window || !view.settings.backup_schedule.empty()))
    plan.put(Calendar::document_of({}));
}

std::vector<std::string> backup_subjects_of(const api::VolumeJob& job) {
  if (job.operation == api::Operation::kClusterBackup) return {BackupRecord::kCluster};
  if (job.operation == api::Operation::kForget) return {"retention on " + job.from};
  std::vector<std::string> subjects;
  for (const api::VolumeFolder& folder : job.folders) {
    if (job.operation == api::Operation::kBackup) subjects.push_back(folder.claim_name());
  }
  return subjects;
}

void record_outcome(const api::VolumeJob& job, const ClusterView& view, Plan& plan) {
  const bool is_about_claims = job.operation != api::Operation::kPrune && !job.folders.empty();
  if (!is_about_claims) plan.steps.emplace_back(event_for(job));
  for (const api::VolumeFolder& folder : job.folders) {
    if (is_about_claims) plan.note_on(view.cluster.find(folder.claim), event_for(job));
  }
  const std::vector<std::string> subjects = backup_subjects_of(job);
  if (subjects.empty() || (job.is_cancelled && !job.error.empty())) return;
  Calendar::State state = Calendar::state_in(view.cluster);
  std::erase_if(state.backups, [&](const BackupRecord& record) { return is_of_the_past(record, view.cluster); });
  for (const std::string& subject : subjects) {
    auto record = std::ranges::find(state.backups, subject, &BackupRecord::subject);
    if (record == state.backups.end()) record = state.backups.insert(record, {subject});
    record->error = job.error;
    if (job.error.empty()) record->succeeded = view.now.wall;
  }
  plan.put(Calendar::document_of(state));
}

extern constinit const KindHandler kCalendarHandler{
    .kind = Calendar::kKind,
    .make = make_as<Calendar>,
    .control = control_calendar,
    .triggers = {{"Node", wake_all<Calendar>}},
};

}  // namespace podkeeper::coordinator
