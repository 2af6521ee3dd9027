// The unsupported kinds that `kubectl apply --prune` looks through. It prunes nothing unless it can list them all.
#include "manifests/kinds/kind.h"

namespace podkeeper::manifests {
namespace {

constexpr Kind empty_kind(std::string_view name, std::string_view api_version, std::string_view plural) {
  return {.name = name, .api_version = api_version, .plural = plural, .use = Use::kServerMade, .is_always_empty = true};
}

}  // namespace

extern constinit const Kind kReplicationController =
    empty_kind("ReplicationController", "v1", "replicationcontrollers");
extern constinit const Kind kDaemonSet = empty_kind("DaemonSet", "apps/v1", "daemonsets");
extern constinit const Kind kJob = empty_kind("Job", "batch/v1", "jobs");
extern constinit const Kind kCronJob = empty_kind("CronJob", "batch/v1", "cronjobs");

}  // namespace podkeeper::manifests
