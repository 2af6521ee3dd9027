#include "coordinator/maintenance/status.h"

#include "api/net/certificates.h"
#include "base/base64.h"
#include "coordinator/maintenance/calendar.h"
#include "coordinator/maintenance/claims.h"
#include "coordinator/maintenance/impact.h"
#include "coordinator/model/access.h"
#include "coordinator/model/timetable.h"
#include "coordinator/rules/encryption.h"

namespace podkeeper::coordinator {
namespace {

using Topic = api::Finding::Topic;

// A certificate that was made to last a short time is not worth a warning for most of that.
constexpr Duration kCertificateNotice = 24h * 14;
constexpr Duration kRenewalLateness = 5min;

api::NodeSummary summary_of(const Node& node, const ClusterView& view) {
  std::string state = node.is_ready() ? "Ready" : (node.is_shutting_down() ? "ShutDown" : "Silent");
  if (node.is_cordoned() || node.has_cordon_taint()) state += ",SchedulingDisabled";
  return {node.key.name,
          state,
          std::string{node.release()},
          node.health.has_coordinator,
          node.health.needs_reboot,
          impact_of(node, Means::kPods, view)};
}

// What should have a backup if there is a schedule, each with the time since which it could have had one.
std::map<std::string, WallTime> backup_subjects(const Cluster& cluster) {
  std::map<std::string, WallTime> subjects{{BackupRecord::kCluster, {}}};
  for (const Volume* volume : lasting_volumes(cluster)) {
    if (const api::VolumeFolder folder = folder_of(*volume); folder.was_used)
      subjects[folder.claim_name()] = volume->created();
  }
  return subjects;
}

class Survey {
 public:
  explicit Survey(const ClusterView& view) : view_{view} {}

  api::ClusterStatus of_cluster() {
    for (const Node* node : cluster_.nodes()) check_node(*node);
    check_workloads();
    check_certificates();
    check_links();
    check_backups();
    check_work_under_way();
    std::ranges::stable_sort(status_.problems, {}, &api::Finding::topic);
    return std::move(status_);
  }

  api::ClusterStatus of_node(const Node& node) {
    check_node(node);
    return std::move(status_);
  }

 private:
  void add(Topic topic, const std::string& subject, std::string message) {
    status_.problems.push_back({topic, subject, std::move(message)});
  }
  std::string ago(WallTime time) const { return format_age(now_ - time) + " ago"; }

  void check_node(const Node& node) {
    const std::string& name = node.key.name;
    const std::string title = "The node " + name;
    if (!node.is_ready())
      add(Topic::kNode, name,
          fmt::format("{} {} {}.", title, node.is_shutting_down() ? "began to shut down" : "fell silent",
                      ago(node.readiness.since())));
    if (node.condition("MemoryPressure").is_true()) add(Topic::kNode, name, title + " is short of memory.");
    for (const api::Finding& finding : node.health.findings)
      add(finding.topic, name, "On " + name + ": " + finding.message);
    if (node.health.needs_reboot) add(Topic::kReboot, name, title + " is due for a reboot.");
    if (node.readiness && node.release() != view_.settings.release)
      add(Topic::kVersion, name,
          fmt::format("{} runs release {}, and the coordinator {}.", title, node.release(), view_.settings.release));
    if (const auto& due = node.health.certificate_due; due && now_ > *due + kRenewalLateness)
      add(Topic::kCertificate, name,
          title + " should have renewed its certificate " + ago(*due) + ", and must join again if that expires.");
  }

  void check_workloads() {
    Plan unused;
    status_.workloads = workloads_of(view_, unused);
    for (const auto& [key, wanted, available] : status_.workloads) {
      const std::string subject = lower_case(key.kind) + "/" + key.ns + "/" + key.name;
      if (available < wanted) {
        add(Topic::kWorkload, subject,
            fmt::format("{} has {} of {} available.", key.describe(), available, counted(wanted, "pod")));
      } else if (cluster_.find(key)->condition("Progressing").status == "False") {
        add(Topic::kWorkload, subject, "The rollout of " + key.describe() + " is stuck.");
      }
    }
    for (const Pod* pod : cluster_.list<Pod>()) {
      const bool is_alone =
          workload_key_of(*pod, cluster_) == pod->key && pod->spec()["restartPolicy"].text() == "Always";
      if (is_alone && pod->is_active() && !pod->is_ready())
        add(Topic::kWorkload, "pod/" + pod->key.ns + "/" + pod->key.name, pod->key.describe() + " is not ready.");
    }
  }

  void check_expiry(const std::string& subject, const std::string& title, WallTime issued, WallTime expires) {
    if (expires - now_ > std::min(kCertificateNotice, (expires - issued) / 10)) return;
    add(Topic::kCertificate, subject,
        title + (expires > now_ ? " expires in " + format_age(expires - now_) : " expired " + ago(expires)) + ".");
  }

  void check_certificates() {
    for (const StoredObject* secret : cluster_.list("Secret")) {
      if ((*secret)["type"].text() != "kubernetes.io/tls") continue;
      if (const auto expires = api::expiry_of(decode_base64((*secret)["data"]["tls.crt"].text())))
        check_expiry("secret/" + secret->key.ns + "/" + secret->key.name,
                     "The certificate in " + secret->key.describe(), {}, *expires);
    }
    // A user who has been given another has no need of the last.
    std::map<std::string_view, const Credential*> latest;
    for (const Credential* credential : cluster_.list<Credential>()) {
      const Credential*& kept = latest[credential->user];
      if (kept == nullptr || credential->expires > kept->expires) kept = credential;
    }
    for (const auto& [user, credential] : latest) {
      if (!user.empty() && credential->expires > now_ &&
          credential->expires - credential->created() > kCertificateNotice)
        check_expiry("kubeconfig/" + credential->key.name, "The kubeconfig of " + quote(user), credential->created(),
                     credential->expires);
    }
  }

  void check_links() {
    if (const auto& etcd = view_.settings.etcd; etcd && !etcd->failing.empty())
      add(Topic::kStore, "etcd", "These members of etcd do not answer: " + join(etcd->failing, ", ") + ".");
    const std::vector<std::string>& up = view_.settings.coordinators;
    if (const std::int64_t wanted = coordinators_in(cluster_); view_.settings.etcd && std::ssize(up) < wanted)
      add(Topic::kStore, "coordinator",
          fmt::format("Of {}, only these are up: {}.", counted(wanted, "coordinator"), join(up, ", ")));
    if (cluster_.nodes().size() < 2 || !cluster_.uses_network()) return;
    const api::Encryption encryption = encryption_of(view_);
    if (encryption == api::Encryption::kPending)
      add(Topic::kNetwork, "encryption",
          "Traffic between nodes is not encrypted until every node has been upgraded, and has WireGuard.");
    if (encryption == api::Encryption::kNone)
      status_.notes.emplace_back("Traffic between nodes is not encrypted, as nodeNetworkEncryption asks.");
  }

  void check_backups() {
    const Calendar::State calendar = Calendar::state_in(cluster_);
    std::set<std::string> at_work;
    for (const VolumeJob* job : cluster_.list<VolumeJob>()) {
      for (std::string& subject : job->state.is_over() ? std::vector<std::string>{} : backup_subjects_of(job->state))
        at_work.insert(std::move(subject));
    }
    const auto subjects = backup_subjects(cluster_);
    for (const BackupRecord& record : calendar.backups) {
      if (!record.error.empty() && (subjects.contains(record.subject) || record.subject.find('/') == std::string::npos))
        add(Topic::kBackup, record.subject,
            "The last backup of " + title_of(record.subject) + " has failed: " + record.error);
    }
    const auto timetable = Timetable::of(view_.settings.backup_schedule);
    if (!timetable && subjects.size() > 1)
      status_.notes.push_back("There is no backupSchedule for the " + counted(subjects.size() - 1, "claim") + ".");
    const auto due = timetable ? timetable->latest(calendar.scheduled_since, now_ - kBackupLateness) : std::nullopt;
    if (!due) return;
    const auto due_before = timetable->latest(calendar.scheduled_since, *due - 1s);
    for (const auto& [subject, since] : subjects) {
      const BackupRecord* record = calendar.backup_of(subject);
      const auto last = record != nullptr ? record->succeeded : std::nullopt;
      // One that is still at work is late only if it has outlasted a whole period.
      const WallTime expected = at_work.contains(subject) ? due_before.value_or(WallTime{}) : *due;
      if (last.value_or(since) >= expected || (record != nullptr && !record->error.empty())) continue;
      add(Topic::kBackup, subject,
          fmt::format("The backup of {} that was due {} is missing; {}.", title_of(subject), ago(expected),
                      last ? "the last was " + ago(*last) : "it has had none"));
    }
  }

  static std::string title_of(const std::string& subject) {
    if (subject == BackupRecord::kCluster) return "the cluster's objects";
    return subject.find('/') != std::string::npos ? "the claim " + subject : "the schedule, at its " + subject + ",";
  }

  void check_work_under_way() {
    for (const VolumeJob* job : cluster_.list<VolumeJob>()) {
      const api::VolumeJob& state = job->state;
      if (!state.is_over())
        status_.notes.push_back(fmt::format("{} of {}: {}{}.", to_json(state.operation).as_string().c_str(),
                                            state.subject(), to_json(state.step).as_string().c_str(),
                                            state.message.empty() ? "" : ", waiting for " + state.message));
    }
    const Roll* roll = Roll::latest(cluster_);
    if (roll == nullptr) return;
    if (!roll->state.is_over()) status_.notes.emplace_back("A roll is under way; `podkeeper reboot` follows it.");
    if (roll->state.phase == api::Roll::Phase::kStopped)
      add(Topic::kRoll, "latest",
          fmt::format("A roll stopped {}: {}. `podkeeper reboot --cancel` clears this.", ago(roll->state.ended),
                      roll->state.message));
  }

  const ClusterView& view_;
  const Cluster& cluster_ = view_.cluster;
  WallTime now_ = view_.now.wall;
  api::ClusterStatus status_;
};

std::string gauge_heading(std::string_view name, std::string_view help) {
  return fmt::format("# HELP podkeeper_{0} {1}\n# TYPE podkeeper_{0} gauge\n", name, help);
}

}  // namespace

api::ClusterStatus status_of(const ClusterView& view) {
  api::ClusterStatus status = Survey{view}.of_cluster();
  for (const Node* node : view.cluster.nodes()) status.nodes.push_back(summary_of(*node, view));
  return status;
}

api::ClusterStatus status_for_node(const Node& node, const ClusterView& view) {
  api::ClusterStatus status = Survey{view}.of_node(node);
  status.nodes = {summary_of(node, view)};
  return status;
}

std::string metrics_page(const ClusterView& view) {
  std::map<std::pair<Topic, std::string>, int> counts;
  for (const api::Finding& problem : Survey{view}.of_cluster().problems) ++counts[{problem.topic, problem.subject}];
  std::string page = gauge_heading("nodes", "Nodes in the cluster.") +
                     fmt::format("podkeeper_nodes {}\n", view.cluster.nodes().size());
  page += gauge_heading("problems", "What `podkeeper status` finds wrong.");
  for (const auto& [labels, count] : counts)
    page += fmt::format("podkeeper_problems{{topic={},subject={}}} {}\n", to_text(to_json(labels.first)),
                        to_text(to_json(labels.second)), count);
  page += gauge_heading("last_backup_time_seconds", "When the last backup succeeded, since the epoch.");
  for (const BackupRecord& record : Calendar::state_in(view.cluster).backups) {
    if (record.succeeded)
      page += fmt::format("podkeeper_last_backup_time_seconds{{subject=\"{}\"}} {}\n", record.subject,
                          record.succeeded->time_since_epoch() / 1s);
  }
  return page;
}

}  // namespace podkeeper::coordinator
