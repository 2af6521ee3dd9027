// The one way in which the cluster changes, for every kind and every writer. It does no I/O: each change takes effect
// in memory at once, and whoever listens must make it durable before telling anyone of it.
#pragma once

#include <functional>
#include <random>

#include "api/node/node_protocol.h"
#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"
#include "coordinator/model/settings.h"

namespace podkeeper::coordinator {

inline constexpr Duration kEventLifetime = 1h;
inline constexpr std::string_view kForegroundFinalizer = "foregroundDeletion";
inline constexpr std::string_view kOrphanFinalizer = "orphan";

struct Deletion {
  std::optional<std::int64_t> grace;
  std::string_view finalizer;  // One of the two above, unless dependents are to go in the background.
  bool dry_run = false;
};

class Registry {
 public:
  Registry(const Settings& settings, std::function<Moment()> clock, std::uint64_t seed,
           std::function<void(const Change&)> on_change)
      : settings_{settings}, clock_{std::move(clock)}, random_{seed}, on_change_{std::move(on_change)} {}

  const Cluster& cluster() const { return cluster_; }
  const Settings& settings() const { return settings_; }
  std::int64_t revision() const { return revision_; }
  Moment now() const { return clock_(); }

  // These check what they are given, and return what is stored.
  ApiResult<manifests::Object> create(json::value written, const manifests::Kind& kind, bool dry_run = false);
  ApiResult<manifests::Object> update(const StoredObject& old, json::value written, bool dry_run = false);
  ApiResult<manifests::Object> update_status(const StoredObject& old, JsonView written, bool dry_run = false);
  // Returns its last version, whether that is gone or only marked.
  ApiResult<json::value> remove(const StoredObject& item, const Deletion& deletion);

  // These check nothing. An object that is being deleted goes once nothing holds it.
  json::value put(json::value document, bool dry_run = false);
  void erase(const ObjectKey& key);
  // Counts one more of the event, unless it has a `total` of its own.
  void record(const ObjectKey& about, const std::string& uid, const api::Event& event, const std::string& source,
              std::optional<int> total = std::nullopt);
  bool has_recorded_lately(const ObjectKey& about, const std::string& uid, const api::Event& event,
                           const std::string& source) const;
  void add_built_ins();

  // For loading, and for taking back what could not be saved. Nobody is told.
  void restore(const ObjectKey& key, const StoredObjectPtr& item, std::int64_t revision);

 private:
  std::string new_uid();
  std::string new_name(const ObjectKey& prefix);
  void commit(const ObjectKey& key, const StoredObjectPtr& item);
  void limit_events();

  Settings settings_;
  std::function<Moment()> clock_;
  std::mt19937_64 random_;
  std::function<void(const Change&)> on_change_;
  Cluster cluster_;
  std::int64_t revision_ = 0;
  std::uint64_t last_stamp_ = 0;
  std::size_t events_since_count_ = 0;
};

}  // namespace podkeeper::coordinator
