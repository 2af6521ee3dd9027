#include "coordinator/store/store.h"

#include <ranges>

namespace podkeeper::coordinator {
namespace {

// The history is long enough to bridge the gap between a list and its watch.
constexpr std::size_t kLongestHistory = 5000;
constexpr Duration kHistoryLifetime = 1min;
constexpr std::size_t kHeaviestHistory = 32U << 20U;

// A document's rough size in memory, in bytes.
std::size_t weight_of(const json::value& value) {
  std::size_t weight = sizeof value + JsonView{value}.text().size();
  if (const json::array* items = value.if_array()) {
    for (const json::value& item : *items) weight += weight_of(item);
  } else if (const json::object* entries = value.if_object()) {
    for (const auto& entry : *entries) weight += entry.key().size() + weight_of(entry.value());
  }
  return weight;
}

}  // namespace

void Store::begin_with(Snapshot snapshot) {
  durable_revision_ = snapshot.revision;
  registry_.restore({}, nullptr, durable_revision_);
  for (json::value& document : snapshot.documents) registry_.load(std::move(document), durable_revision_);
}

void Store::flush() {
  if (waiting_.empty() || !writing_.empty()) return;
  writing_ = std::exchange(waiting_, {});
  worker_.run([database = database_, changes = writing_.changes] { return database->commit(changes); },
              [this](const Result<void>& result) { result ? committed() : roll_back(result.error()); });
}

void Store::when_durable(Done done) {
  if (is_shared()) return waiting_.waiters.push_back(std::move(done));
  Batch& last = waiting_.changes.empty() ? writing_ : waiting_;
  last.changes.empty() ? done({}) : last.waiters.push_back(std::move(done));
}

void Store::committed() {
  const Batch batch = std::exchange(writing_, {});
  const Instant now = registry_.now().monotonic;
  for (const Change& change : batch.changes) {
    durable_revision_ = change.revision;
    history_.push_back(
        {change, now, change.before ? weight_of(change.before->document) + change.before->managed_fields.size() : 0});
    history_weight_ += history_.back().weight;
  }
  while (history_.size() > kLongestHistory || history_weight_ > kHeaviestHistory ||
         (!history_.empty() && history_.front().time + kHistoryLifetime < now)) {
    history_weight_ -= history_.front().weight;
    history_.pop_front();
  }
  listeners_.on_committed(batch.changes);
  for (const Done& done : batch.waiters) done({});
}

// Later changes may depend on the failed batch, and so are rolled back too.
void Store::roll_back(const Error& error) {
  const std::array batches{std::exchange(waiting_, {}), std::exchange(writing_, {})};
  for (const Batch& batch : batches) {
    for (const Change& change : std::views::reverse(batch.changes))
      registry_.restore(change.object().key, change.before, durable_revision_);
  }
  listeners_.on_rolled_back(error);
  for (const Batch& batch : batches) {
    for (const Done& done : batch.waiters) done(error);
  }
}

std::optional<std::vector<Change>> Store::changes_since(std::int64_t revision) const {
  const std::int64_t count = durable_revision_ - revision;
  if (revision < 0 || count < 0 || count > std::ssize(history_)) return std::nullopt;
  std::vector<Change> changes;
  for (auto entry = history_.end() - count; entry != history_.end(); ++entry) changes.push_back(entry->change);
  return changes;
}

std::optional<std::vector<Change>> Store::all_changes_since(std::int64_t revision) const {
  auto changes = changes_since(std::min(revision, durable_revision_));
  if (!changes) return changes;
  for (const Batch* batch : {&writing_, &waiting_}) {
    std::ranges::copy_if(batch->changes, std::back_inserter(*changes),
                         [&](const Change& change) { return change.revision > revision; });
  }
  return changes;
}

}  // namespace podkeeper::coordinator
