#include "agent/control/health_watch.h"

#include <poll.h>
#include <sys/inotify.h>

#include "api/net/certificates.h"
#include "systemd/manager.h"
#include "systemd/notify.h"

namespace podkeeper::agent {
namespace {

using Topic = api::Finding::Topic;

constexpr const char* kRebootRequired = "/run/reboot-required";
constexpr Duration kEtcdCertificateNotice = 24h * 14;

// By the kubelet's default thresholds, whichever this node evicts at.
void add_if_short(const Level& level, std::int64_t lowest_percent, const std::string& what,
                  std::vector<api::Finding>& findings) {
  if (level.capacity > 0 && level.available < level.capacity / 100 * lowest_percent)
    findings.push_back(
        {Topic::kDisk, "",
         fmt::format("less than {}% of {} is free.", level.available / (level.capacity / 100) + 1, what)});
}

}  // namespace

HealthWatch::HealthWatch(EventLoop& loop, const NodeFacts& facts, Callback on_change) : facts_{facts} {
  if (const Path& file = facts.settings.etcd.certificate_file; !file.empty())
    etcd_certificate_expires_ = api::expiry_of(read_file(file).value_or(""));
  auto inotify = Inotify::open();
  // Each tick looks too.
  if (!inotify || !inotify->add(Path{kRebootRequired}.parent_path(), IN_CREATE | IN_DELETE | IN_MOVED_TO)) return;
  run_watch_.emplace(loop, run_changes_.emplace(std::move(*inotify)).fd(), POLLIN,
                     [this, on_change = std::move(on_change)] {
                       if (std::ranges::count(run_changes_->drain(), Path{kRebootRequired}.filename().native(),
                                              &Inotify::Event::name) > 0)
                         on_change();
                     });
}

void HealthWatch::add_disk_findings(const NodeStatus& status, std::vector<api::Finding>& findings) const {
  const std::size_t before = findings.size();
  add_if_short(disk_.levels[1], 10, "the disk of " + facts_.state.root.native(), findings);
  add_if_short(disk_.levels[2], 5, "the table of inodes of " + facts_.state.root.native(), findings);
  if (status.disk_pressure && findings.size() == before)
    findings.push_back({Topic::kDisk, "", "its disk is, or has just been, past an eviction threshold."});
  add_if_short(disk_.volumes, 10, "the disk of " + facts_.state.claimed_volumes().native(), findings);
}

api::NodeHealth HealthWatch::health(const NodeStatus& status) const {
  const MaintenanceSettings& settings = facts_.settings.maintenance;
  api::NodeHealth health{.boot = facts_.boot_name(),
                         .needs_reboot = path_exists(kRebootRequired),
                         .has_coordinator = !facts_.settings.etcd.members.empty(),
                         .backs_up_cluster = !settings.cluster.location.empty()};
  if (const std::string& location = settings.volumes.location; !location.empty())
    health.repository = short_hash(location + (location.starts_with('/') ? facts_.name : ""));

  std::vector<api::Finding>& findings = health.findings;
  add_disk_findings(status, findings);
  if (!status.lock.problem.empty() && systemd::booted_with_systemd())
    findings.push_back({Topic::kNode, "", "a power-off may not wait for the pods: " + status.lock.problem});
  if (!status.network_problem.empty()) findings.push_back({Topic::kNetwork, "", status.network_problem});
  if (status.encryption == api::Encryption::kWireGuard && !status.tunnel.key_problem.empty())
    findings.push_back({Topic::kNetwork, "", status.tunnel.outage()});
  for (const runtime::ClosedFirewall& firewall : status.firewalls)
    findings.push_back({Topic::kNetwork, "", firewall.problem()});
  if (etcd_certificate_expires_ && *etcd_certificate_expires_ < wall_now() + kEtcdCertificateNotice)
    findings.push_back({Topic::kCertificate, "",
                        "its etcdCertFile is valid only until " + format_rfc3339(*etcd_certificate_expires_) + "."});
  for (const FileProblem& problem : status.problems) {
    if (problem.diagnostic.severity != manifests::Severity::kWarning &&
        findings.size() < api::NodeHealth::kMostFindings)
      findings.push_back(
          {Topic::kFile, "", problem.diagnostic.format(problem.file).substr(0, api::NodeHealth::kLongestMessage)});
  }
  return health;
}

}  // namespace podkeeper::agent
