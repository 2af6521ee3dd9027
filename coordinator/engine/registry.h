// The cluster and its revision. Only a Writer changes them. It does no I/O: each change takes effect in memory at once,
// and whoever listens must make it durable before telling anyone of it.
#pragma once

#include <random>

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

class Registry {
 public:
  // At the end of a generated name.
  static constexpr std::size_t kRandomLetters = 5;

  Registry(const Settings& settings, std::function<Moment()> clock, std::uint64_t seed,
           std::function<void(const Change&)> on_change)
      : settings_{settings}, clock_{std::move(clock)}, random_{seed}, on_change_{std::move(on_change)} {}

  const Cluster& cluster() const { return cluster_; }
  const Settings& settings() const { return settings_; }
  std::int64_t revision() const { return revision_; }
  Moment now() const { return clock_(); }
  ClusterView view() const { return {cluster_, now(), settings_}; }

  void set_coordinators(std::vector<std::string> addresses) { settings_.coordinators = std::move(addresses); }
  void set_etcd_health(EtcdHealth health) { settings_.etcd = std::move(health); }

  // These two load what the database has, and roll back what it refused. They are no writes, and nobody is told.
  void load(json::value document, std::int64_t revision);
  void restore(const ObjectKey& key, const StoredObjectPtr& object, std::int64_t revision);

 private:
  friend class Writer;

  std::string new_uid();
  std::string new_name(const ObjectKey& prefix);
  void commit(const ObjectKey& key, const StoredObjectPtr& object, const std::string& author);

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
