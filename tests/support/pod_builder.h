#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/time.h"

namespace podkeeper::testing {

using Argv = std::vector<std::string>;

json::value from_yaml(const std::string& text);

// A Pod manifest. What concerns a container applies to the one added last.
class PodBuilder {
 public:
  PodBuilder(std::string name, const Argv& command);

  PodBuilder& container(const std::string& name, const Argv& command);
  PodBuilder& init(const std::string& name, const Argv& command);
  PodBuilder& sidecar(const std::string& name, const Argv& command) {
    return init(name, command).with("restartPolicy", "Always");
  }
  // Values are YAML.
  PodBuilder& with(const std::string& field, const std::string& value);
  PodBuilder& spec(const std::string& field, const std::string& value);
  PodBuilder& metadata(const std::string& field, const std::string& value);

  PodBuilder& priority(std::int64_t value) { return spec("priority", std::to_string(value)); }
  PodBuilder& priority_class(const std::string& name) { return spec("priorityClassName", name); }
  PodBuilder& grace(Duration period) { return spec("terminationGracePeriodSeconds", std::to_string(period / 1s)); }
  PodBuilder& restart(const std::string& policy) { return spec("restartPolicy", policy); }
  PodBuilder& pre_stop(const Argv& command);
  PodBuilder& pre_stop_sleep(Duration period);
  // Makes it another version of the same pod.
  PodBuilder& version(int number) { return metadata("labels", "{version: v" + std::to_string(number) + "}"); }

  const std::string& name() const { return name_; }
  std::string program() const;
  std::string yaml() const;
  // A ReplicaSet, Deployment or StatefulSet of such pods, labelled app=NAME. `more` is YAML for its spec.
  std::string in_set(const std::string& kind, int replicas, const std::string& more = "{}") const;
  // These take the same `more`, which for a CronJob is not its Job's. Unless the pod says otherwise, a Job never
  // restarts it.
  std::string in_daemon_set(const std::string& more = "{}") const;
  std::string in_job(const std::string& more = "{}") const;
  std::string in_cron_job(const std::string& schedule, const std::string& more = "{}") const;

 private:
  PodBuilder& add(const std::string& list, const std::string& name, const Argv& command);

  std::string name_;
  json::object pod_;
  std::string last_list_;
};

std::string priority_class(const std::string& name, std::int64_t value, bool is_default = false);
// `data` is a YAML map of plain text.
std::string config_map(const std::string& name, const std::string& data);
std::string secret(const std::string& name, const std::string& data);
// For the pods labelled app=NAME. `limit` is like "minAvailable: 2".
std::string disruption_budget(const std::string& name, const std::string& limit);
std::string exec_handler(const Argv& command);
// For the spec of a StatefulSet: a claim "data" of this class, and `more`.
std::string with_claim(const std::string& storage_class, const std::string& more = "");
// The set's manifest, with podkeeper/failover-after.
std::string with_failover(const std::string& set, const std::string& lease);

// A value in a document, by a path like "status.containerStatuses.0.ready".
JsonView at_path(JsonView root, const std::string& path);

}  // namespace podkeeper::testing
