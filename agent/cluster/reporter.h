#pragma once

#include <tuple>

#include "agent/node/node.h"

namespace podkeeper::agent {

// Works out what the coordinator has yet to be told, and when. One report is on its way at a time. No I/O and no clock.
class Reporter {
 public:
  explicit Reporter(Node& node) : node_{node} {}

  // After whole assignments, everything is told again; that is also how a lost report is made up for.
  void notice(const api::Assignments& assignments);
  void notice(const Actions& actions);

  // Nothing if there is no news and no renewal is due. This and the next may give the node something to step through.
  std::optional<api::NodeReport> take(Instant now, Duration since_boot);
  void take_receipt(const api::ReportReply& receipt);
  // It was not taken, so what it told is news again.
  void take_back(const api::NodeReport& report);
  // Absent while the renewal is on its way.
  std::optional<Instant> next_renewal() const { return renew_at_; }
  bool is_handing_over() const { return is_handing_over_; }
  bool has_news() const { return !changed_.empty() || told_conditions_ != conditions() || has_network_news(); }

 private:
  // Ready, short of memory, short of disk; and the revision of the host's facts.
  using Conditions = std::tuple<bool, bool, bool, std::int64_t>;

  Conditions conditions() const;
  bool has_network_news() const {
    return node_.followed_round() > told_round_ || node_.pods_leaving_services() != told_withdrawing_;
  }
  json::value node_status() const;
  Duration renewal_period(const api::ReportReply& receipt) const;
  bool may_tell(const Pod& pod);
  api::PodReport report_on(const Pod& pod);
  api::PodReport report_on_sync(const Pod& pod);

  Node& node_;
  std::set<std::string> changed_;  // By uid, as are the rest.
  std::set<std::string> deleted_;  // The coordinator waits to hear that they are gone.
  std::set<std::string> listed_;   // From the directory.
  std::map<std::string, WallTime> told_events_until_;
  std::optional<Conditions> told_conditions_;
  std::set<std::string> told_withdrawing_;
  std::int64_t told_round_ = 0;
  api::Cursor heard_;
  std::optional<Instant> renew_at_;
  Instant sent_at_;
  Duration sent_since_boot_{};
  bool is_handing_over_ = false;
};

}  // namespace podkeeper::agent
