// What a coordinator keeps on its machine, and which cluster that ties it to.
#pragma once

#include "agent/settings/settings.h"
#include "api/net/certificates.h"

namespace podkeeper::cli {

// This lock is held by a coordinator, and by whoever reads or fills its store without it.
Result<UniqueFd> lock_coordinator_folder(const agent::StateDir& state);

// The only cluster that this machine may serve. The coordinator refuses any other, because an empty, foreign or
// outdated store would tell the nodes to stop all their pods.
struct ExpectedCluster {
  std::string pin;  // The fingerprint of its authority; empty if any cluster will do.
  std::string reason;

  static Result<ExpectedCluster> of(const agent::StateDir& state, const agent::Settings& settings);
  Result<void> check(const std::string& pin_in_etcd) const;
};
// Checks that the SQLite database holds the cluster which this machine served last, if it has served one.
Result<void> check_own_database(const agent::StateDir& state, JsonView authority);
Result<void> check_never_used_etcd(const agent::StateDir& state);
// After a restore into SQLite, whatever that holds is this machine's cluster.
void forget_served_cluster(const agent::StateDir& state);

// A name that tells this machine from the other coordinators. It is made up on first use.
Result<std::string> machine_name(const agent::StateDir& state);
// Records how to reach the coordinators. Without a key, this is the only one.
Result<void> remember_cluster(const agent::StateDir& state, const std::string& pin, const api::Credentials& access,
                              const api::Address& own);

// The highest revision that this machine has seen in its store, by which it notices one that has gone back in time.
// The file is outside the coordinator's folder, so that an old copy of that is noticed too. It is opened as root, and
// is not synced: after a power cut it may be half a minute behind, and is never ahead.
class LastRevision {
 public:
  LastRevision(const agent::StateDir& state, bool is_in_etcd);
  Result<void> check(JsonView authority, std::int64_t revision) const;
  void note(const std::string& history, std::int64_t revision);

 private:
  agent::StateDir state_;
  bool is_in_etcd_;
  Result<UniqueFd> file_;
  std::string history_;
  std::int64_t revision_ = 0;
  bool has_warned_ = false;
};

// Opened as root, and written for as long as the coordinator runs.
class KnownCoordinators {
 public:
  explicit KnownCoordinators(const agent::StateDir& state);
  void note(const std::vector<std::string>& addresses);

 private:
  Result<UniqueFd> file_;
  std::vector<std::string> addresses_;
};

}  // namespace podkeeper::cli
