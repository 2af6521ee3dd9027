// Which coordinators there are, and which one leads. Each keeps a lease in etcd, to which its keys are tied:
//
//   /podkeeper/coordinators/leader            the leader's address
//   /podkeeper/coordinators/members/ADDRESS   the same, of each
//
// A term is the revision at which the leader's key was written. Nothing here need be timely for the cluster to be safe:
// it is etcd that refuses the writes of a term that is over.
#pragma once

#include "coordinator/store/etcd.h"

namespace podkeeper::coordinator {

inline constexpr std::string_view kLeaderKey = "/podkeeper/coordinators/leader";
inline constexpr Duration kLeadersLease = 3s;

class Election {
 public:
  // `on_change` is called whenever what a getter below returns may have changed.
  Election(EventLoop& loop, EtcdMembers members, std::string address, Callback on_change);

  // Absent unless this coordinator leads.
  std::optional<std::int64_t> term() const { return term_; }
  // The leader's address, if another coordinator leads.
  std::string other_leader() const;
  std::vector<std::string> members() const;
  // Why etcd cannot be used at present; or nothing.
  const std::string& problem() const { return problem_; }

  // Sets the address at which the others reach this coordinator. A new address ends its term.
  void move_to(const std::string& address);
  // Steps down, and soon stands for election again.
  void end_term(const Error& why);
  // Steps down for good, so that another coordinator can take over at once.
  void retire(Callback done);

 private:
  struct Entry {
    std::string address;
    std::int64_t lease = 0;
    std::int64_t written_at = 0;
  };

  void proceed();
  void call(std::string_view method, const json::value& body, std::function<void(JsonView)> on_reply);
  void take_lease();
  void renew();
  void give_up_lease();
  void list();
  void watch();
  void stand();
  void note(JsonView entry);
  Entry leader() const;
  bool is_reachable() const;

  Etcd etcd_;
  std::string address_;
  Callback on_change_;
  Timer wake_;
  std::int64_t lease_ = 0;
  Instant renew_at_;
  Instant paused_until_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::optional<std::int64_t> known_until_;  // The revision of the entries; absent if they have to be listed.
  std::optional<std::int64_t> term_;
  std::string problem_;
  bool is_enrolled_ = false;
  bool is_busy_ = false;
  bool is_retiring_ = false;
};

}  // namespace podkeeper::coordinator
