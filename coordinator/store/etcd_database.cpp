#include "coordinator/store/etcd_database.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/json_fields.h"
#include "base/os/host.h"
#include "coordinator/store/election.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::int64_t kEtcdFormatVersion = 1;
constexpr std::string_view kHeadKey = "/podkeeper/head";
constexpr std::string_view kObjects = "/podkeeper/objects/";
constexpr std::string_view kEndOfKeys = "/podkeeper0";

// By default etcd takes 128 operations and 1.5 MiB in a request.
constexpr std::size_t kMostOperations = 120;
constexpr std::size_t kFullRequest = 1U << 20U;
constexpr std::size_t kLongestPage = 128;
constexpr std::size_t kFullPage = 2U << 20U;
constexpr Duration kBulkTimeout = 5s;
// etcd's history is compacted to between one and two such spans.
constexpr Duration kCompactionPeriod = 30s;
constexpr std::size_t kCompactionVolume = 4U << 20U;

struct Head {
  std::int64_t format_version = kEtcdFormatVersion;
  std::int64_t revision = 0;
  bool is_filling = false;
  std::string transaction;  // An id by which a writer recognises its own write, if the reply was lost.

  static void fields(auto& self, auto visit) {
    visit("formatVersion", self.format_version);
    visit("revision", self.revision);
    visit("isFilling", self.is_filling);
    visit("transaction", self.transaction);
  }
};

std::string path_of(const ObjectKey& key) { return key.kind + "/" + key.ns + "/" + key.name; }
std::string key_of(const ObjectKey& key) { return std::string{kObjects} + path_of(key); }
// A version's parts have its revision in their keys, so that the one before stays whole until it is replaced.
std::string parts_of(const ObjectKey& key, std::int64_t revision) {
  return fmt::format("/podkeeper/parts/{} {:020}/", path_of(key), revision);
}
std::string value_in(JsonView entry) { return decode_base64(entry["value"].text()); }

// An entry that is absent gives the head of an empty store.
Result<Head> head_in(JsonView entry) {
  if (!entry) return Head{};
  const json::value stored = parse_json(value_in(entry)).value_or({});
  const auto version = JsonView{stored}["formatVersion"].integer();
  if (!version) return Error{"the key " + std::string{kHeadKey} + " in etcd is damaged, or is not podkeeper's"};
  if (version > kEtcdFormatVersion) return from_later_release("the cluster in etcd", *version, kEtcdFormatVersion);
  return from_json<Head>(stored);
}

JsonView first_entry(JsonView range) { return range["kvs"] ? range["kvs"].items().at(0) : JsonView{}; }

Result<Head> finished(Result<Head> head) {
  if (!head || !head->is_filling) return head;
  return Error{"a restore into etcd is under way, or was interrupted and must be run again"};
}

json::value ask_for_head_and(const ObjectKey& key) {
  return {{"success", json::array{json::value{{"request_range", etcd::range(kHeadKey)}},
                                  json::value{{"request_range", etcd::range(key_of(key))}}}}};
}

Result<std::pair<Head, json::value>> head_and_object_in(const Result<json::value>& reply) {
  if (!reply) return reply.error();
  const auto ranges = JsonView{*reply}["responses"].items();
  if (ranges.size() != 2) return Error{"the reply from the address of etcd is not etcd's"};
  const auto head = finished(head_in(first_entry(ranges[0]["response_range"])));
  if (!head) return head.error();
  const JsonView entry = first_entry(ranges[1]["response_range"]);
  auto document = entry ? parse_json(value_in(entry)) : json::value{};
  if (!document) return document.error();
  return std::pair{*head, std::move(*document)};
}

class EtcdDatabase final : public Database {
 public:
  EtcdDatabase(EtcdMembers members, std::optional<std::int64_t> term) : etcd_{std::move(members)}, term_{term} {}

  bool is_shared() const override { return true; }

  Result<Snapshot> load() override {
    const auto head = finished(read_head());
    if (!head) return head.error();
    auto values = read_all_values();
    if (!values) return values.error();
    Snapshot snapshot{head->revision};
    for (auto& [key, text] : *values) {
      if (!key.starts_with(kObjects)) continue;
      json::value document = parse_json(std::exchange(text, {})).value_or({});
      if (const std::string prefix = JsonView{document}["parts"].string(); !prefix.empty()) {
        std::string whole;
        for (std::int64_t part = 0; part < JsonView{document}["count"].integer(); ++part)
          whole += std::exchange((*values)[prefix + std::to_string(part)], {});
        document = parse_json(whole).value_or({});
        in_parts_.insert(ObjectKey::of(document));
      }
      if (key_of(ObjectKey::of(document)) != key)
        return Error{"the cluster in etcd is damaged: the key " + quote(key) + " is not readable"};
      snapshot.documents.push_back(std::move(document));
    }
    return snapshot;
  }

  Result<void> commit(const std::vector<Change>& changes) override {
    if (!failure_) return failure_;
    if (!term_ || (!changes.empty() && changes.front().revision != head_.revision + 1)) return overtaken();
    for (const Change& change : changes) {
      write(change.object().key, change.after ? change.after->whole_text() : "", change.revision);
      head_.revision = change.revision;
    }
    send();
    if (failure_) compact_if_due();
    return failure_;
  }

  Result<void> fill(const Snapshot& snapshot) override {
    const auto old = read_head();
    if (!old) return old.error();
    if (head_written_at_ != 0 && !old->is_filling)
      return Error{"etcd holds a cluster already", ErrorKind::kStoreNotEmpty};
    member_timeout_ = kBulkTimeout;
    head_ = {.revision = snapshot.revision, .is_filling = true};
    if (old->is_filling) {
      add(std::string{kObjects}, {{"request_delete_range", etcd::range(kObjects, kEndOfKeys)}}, 0);
      send();
    }
    for (const json::value& document : snapshot.documents)
      write(ObjectKey::of(document), to_text(document), snapshot.revision);
    head_.is_filling = false;
    send(true);
    return failure_;
  }

 private:
  static Error overtaken() { return {"another coordinator has taken over", ErrorKind::kStoreChanged}; }

  Result<Head> read_head() {
    const auto reply = etcd_.call("kv/range", etcd::range(kHeadKey));
    if (!reply) return reply.error();
    head_written_at_ = etcd::number(first_entry(*reply)["mod_revision"]);
    etcd_revision_ = etcd::revision_of(*reply);
    auto head = head_in(first_entry(*reply));
    head_ = head.value_or({});
    return head;
  }

  // Reads the keys as they were when the head was read. etcd can limit a page only by its count of keys, which is
  // therefore fitted to the size of the last.
  Result<std::map<std::string, std::string>> read_all_values() {
    std::map<std::string, std::string> values;
    for (std::size_t limit = kLongestPage / 8;;) {
      json::value request =
          etcd::range(values.empty() ? std::string{kObjects} : values.rbegin()->first + '\0', kEndOfKeys);
      request.as_object().insert({{"limit", limit}, {"revision", std::to_string(etcd_revision_)}});
      const auto page = etcd_.call("kv/range", request, kBulkTimeout);
      if (!page && std::exchange(limit, 1) == 1) return page.error();
      if (!page) continue;
      std::size_t size = 1;
      for (const JsonView entry : JsonView{*page}["kvs"].items())
        size += values.emplace(decode_base64(entry["key"].text()), value_in(entry)).first->second.size();
      if (!JsonView{*page}["more"].is_true() || values.empty()) return values;
      limit = std::clamp<std::size_t>(limit * kFullPage / size, 1, std::min(2 * limit, kLongestPage));
    }
  }

  // Without a text, it deletes the object. The object's own key is written last, in one transaction with the removal of
  // its old parts.
  void write(const ObjectKey& key, std::string text, std::int64_t revision) {
    const bool had_parts = in_parts_.erase(key) > 0;
    const std::string prefix = parts_of(key, revision);
    if (text.size() > kFullRequest) {
      std::size_t count = 0;
      for (; count * kFullRequest < text.size(); ++count)
        add_put(prefix + std::to_string(count), std::string_view{text}.substr(count * kFullRequest, kFullRequest));
      send();
      text = to_text({{"parts", prefix}, {"count", count}});
      in_parts_.insert(key);
    }
    text.empty() ? add(key_of(key), {{"request_delete_range", etcd::range(key_of(key))}}, 0)
                 : add_put(key_of(key), text);
    if (had_parts) operations_[parts_of(key, 0)] = {{"request_delete_range", etcd::range(parts_of(key, 0), prefix)}};
  }

  void add_put(const std::string& key, std::string_view value) {
    add(key, {{"request_put", etcd::put(key, value)}}, value.size());
  }

  void add(const std::string& key, json::value operation, std::size_t size) {
    if (operations_.size() >= kMostOperations || size_ + size > kFullRequest) send();
    operations_[key] = std::move(operation);
    size_ += size;
  }

  // With nothing to write, it only makes sure that this is still the one writer.
  void send(bool has_new_head = false) {
    json::array writes;
    for (auto& [key, operation] : std::exchange(operations_, {})) writes.push_back(std::move(operation));
    const Duration member_timeout = std::max<Duration>(member_timeout_, kBulkTimeout * size_ / kFullRequest);
    written_since_compaction_ += std::exchange(size_, 0);
    if (!failure_) return;
    const bool is_write = has_new_head || !writes.empty();
    head_.transaction = random_uuid();
    const std::string head = to_text(to_json(head_));
    if (is_write) writes.push_back(json::value{{"request_put", etcd::put(kHeadKey, head)}});
    json::array conditions(1, etcd::was_last_written_at(kHeadKey, head_written_at_));
    if (term_) conditions.push_back(etcd::was_last_written_at(kLeaderKey, *term_));
    json::value request{{"failure", json::array(1, json::value{{"request_range", etcd::range(kHeadKey)}})}};
    request.as_object()["compare"] = std::move(conditions);
    request.as_object()["success"] = std::move(writes);

    const auto outcome = etcd_.call("kv/txn", request, member_timeout);
    if (!outcome) return void(failure_ = outcome.error());
    const JsonView reply = *outcome;
    etcd_revision_ = etcd::revision_of(reply);
    if (reply["succeeded"].is_true()) return void(head_written_at_ = is_write ? etcd_revision_ : head_written_at_);
    const JsonView found = first_entry(reply["responses"].items().at(0)["response_range"]);
    if (value_in(found) != head) failure_ = overtaken();
    head_written_at_ = etcd::number(found["mod_revision"]);
  }

  // If compaction fails, that costs only disk space until the next time.
  void compact_if_due() {
    if (written_since_compaction_ < kCompactionVolume && monotonic_now() < compaction_due_) return;
    if (const std::int64_t before = std::exchange(compactable_, etcd_revision_); before > 0)
      std::ignore = etcd_.call("kv/compaction", {{"revision", std::to_string(before)}});
    written_since_compaction_ = 0;
    compaction_due_ = monotonic_now() + kCompactionPeriod;
  }

  BlockingEtcd etcd_;
  std::optional<std::int64_t> term_;
  Duration member_timeout_ = Etcd::kMemberTimeout;
  Head head_;  // As it will be once the operations are sent.
  std::int64_t head_written_at_ = 0;
  std::set<ObjectKey> in_parts_;
  std::map<std::string, json::value> operations_;  // By key, since a transaction may name none twice.
  std::size_t size_ = 0;
  Result<void> failure_;
  std::int64_t etcd_revision_ = 0;
  std::int64_t compactable_ = 0;
  std::size_t written_since_compaction_ = 0;
  Instant compaction_due_;
};

}  // namespace

std::shared_ptr<Database> open_etcd(EtcdMembers members, std::optional<std::int64_t> term) {
  return std::make_shared<EtcdDatabase>(std::move(members), term);
}

Result<json::value> read_from_etcd(EtcdMembers members, const ObjectKey& key) {
  auto found = head_and_object_in(BlockingEtcd{std::move(members)}.call("kv/txn", ask_for_head_and(key)));
  if (!found) return found.error();
  return std::move(found->second);
}

void read_revision(Etcd& etcd, const ObjectKey& key, std::function<void(JsonView, std::int64_t revision)> done) {
  etcd.call("kv/txn", ask_for_head_and(key), [done = std::move(done)](const Result<json::value>& reply) {
    if (const auto found = head_and_object_in(reply)) done(found->second, found->first.revision);
  });
}

}  // namespace podkeeper::coordinator
