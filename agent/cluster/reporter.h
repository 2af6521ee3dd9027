#pragma once

#include <tuple>

#include "agent/node/node.h"

namespace podkeeper::agent {

// Works out what has yet to be reported to the coordinator, and when. One report is on its way at a time. No I/O and no
// clock.
class Reporter {
 public:
  explicit Reporter(Node& node) : node_{node} {}

  // After whole assignments, everything is reported again; that is also how a lost report is made up for.
  void notice(const api::Assignments& assignments);
  void notice(const Actions& actions);

  // It is kept until the node no longer has that task.
  void notice(const api::TaskReport& report);
  void set_health(api::NodeHealth health);

  // Nothing if nothing has changed and no renewal is due. This and the next may give the node something to step
  // through.
  std::optional<api::NodeReport> take(Instant now, Duration since_boot);
  void take_reply(const api::ReportReply& reply);
  // The coordinator could not store the report, so its content is to be reported again.
  void requeue(const api::NodeReport& report);
  // Absent while the renewal is on its way.
  std::optional<Instant> next_renewal() const { return renew_at_; }
  bool is_handing_over() const { return is_handing_over_; }
  bool has_changes() const {
    return !changed_.empty() || !changed_tasks_.empty() || reported_conditions_ != conditions() ||
           has_network_changes();
  }

 private:
  // Ready, short of memory, short of disk; the revisions of the host's facts and of the health, added up; the WireGuard
  // key; and the ports of the load balancers.
  using Conditions = std::tuple<bool, bool, bool, std::int64_t, std::string, std::optional<api::PortReport>>;

  Conditions conditions() const;
  bool has_network_changes() const {
    return node_.network().followed_round() > reported_round_ || node_.removals().waiting() != reported_leaving_;
  }
  json::value node_status() const;
  Duration renewal_period(const api::ReportReply& reply) const;
  bool may_report(const Pod& pod);
  api::PodReport report_on(const Pod& pod);
  api::PodReport report_on_sync(const Pod& pod);

  Node& node_;
  std::set<std::string> changed_;  // By uid, as are the rest.
  std::set<std::string> deleted_;  // The coordinator waits for the report that they are gone.
  std::set<std::string> listed_;   // From the directory.
  std::map<std::string, WallTime> reported_events_until_;
  std::optional<Conditions> reported_conditions_;
  std::optional<api::NodeHealth> health_;
  std::int64_t health_revision_ = 0;
  std::map<std::string, api::TaskReport> tasks_;  // By id, as is the next.
  std::set<std::string> changed_tasks_;
  std::set<std::string> reported_leaving_;
  std::int64_t reported_round_ = 0;
  api::Cursor cursor_;
  std::optional<Instant> renew_at_;
  Instant sent_at_;
  Duration sent_since_boot_{};
  bool is_handing_over_ = false;
};

}  // namespace podkeeper::agent
