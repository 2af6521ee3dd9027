// What a coordinator keeps on its machine, and which cluster that ties it to.
#pragma once

#include "agent/settings.h"
#include "api/certificates.h"

namespace podkeeper::cli {

// Held by a coordinator, and by whoever reads or fills its store without it.
Result<UniqueFd> lock_coordinator_folder(const agent::StateDir& state);

// The code of the errors that no restart can mend.
inline constexpr int kWrongCluster = ENOTRECOVERABLE;

// An empty or foreign cluster would tell the nodes to stop every pod that they have, and so would an old database.
struct Allegiance {
  std::string pin;  // Of the only cluster that it may serve from etcd; empty if any will do.
  std::string reason;

  static Result<Allegiance> of(const agent::StateDir& state, const agent::Settings& settings);
  Result<void> check(const std::string& pin_in_etcd) const;
};
Result<void> check_never_used_etcd(const agent::StateDir& state);
void forget_etcd(const agent::StateDir& state);

// Made up on first use.
Result<std::string> machine_name(const agent::StateDir& state);
// With no key, it is the only coordinator.
Result<void> remember_cluster(const agent::StateDir& state, const std::string& pin, const api::Credentials& access,
                              const api::Address& own);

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
