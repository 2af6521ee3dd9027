#pragma once

#include <deque>

#include "base/loop/worker.h"
#include "coordinator/engine/registry.h"
#include "coordinator/store/database.h"

namespace podkeeper::coordinator {

// Makes a registry's changes durable, many to a commit, or rolls them back. Nothing that was read from the registry
// may leave the process but through when_durable() or as a committed change.
class Store {
 public:
  using Done = std::function<void(const Result<void>&)>;

  struct Listeners {
    std::function<void(const std::vector<Change>&)> on_committed;
    std::function<void(const Error&)> on_rolled_back;
  };

  Store(EventLoop& loop, Registry& registry, std::shared_ptr<Database> database, Listeners listeners)
      : registry_{registry}, database_{std::move(database)}, listeners_{std::move(listeners)}, worker_{loop} {}

  bool is_shared() const { return database_->is_shared(); }
  // Fills the registry with what was loaded from the database.
  void begin_with(Snapshot snapshot);
  void notice(const Change& change) { waiting_.changes.push_back(change); }
  // Begins to write what has been noticed, now or after the commit that is under way.
  void flush();
  // Calls `done` once all that the registry now holds is durable, which may be at once, or has been rolled back. A
  // shared database is always asked, with the next flush, so that a replaced leader tells nobody anything.
  void when_durable(Done done);
  // Rolls back all that is not yet durable. If a commit is under way, the Store must be destroyed next.
  void roll_back(const Error& error);

  // The committed changes after a revision, if they are still known.
  std::optional<std::vector<Change>> changes_since(std::int64_t revision) const;
  // With those that are not yet durable, and so up to what the registry holds.
  std::optional<std::vector<Change>> all_changes_since(std::int64_t revision) const;
  std::int64_t durable_revision() const { return durable_revision_; }

 private:
  struct Batch {
    std::vector<Change> changes;
    std::vector<Done> waiters;

    bool empty() const { return changes.empty() && waiters.empty(); }
  };

  struct Past {
    Change change;
    Instant time;
    std::size_t weight;  // The size of the old version, which only the history keeps.
  };

  void committed();

  Registry& registry_;
  std::shared_ptr<Database> database_;
  Listeners listeners_;
  Batch waiting_;
  Batch writing_;
  std::int64_t durable_revision_ = 0;
  std::deque<Past> history_;
  std::size_t history_weight_ = 0;
  Worker worker_;
};

}  // namespace podkeeper::coordinator
