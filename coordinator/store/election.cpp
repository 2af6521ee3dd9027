#include "coordinator/store/election.h"

#include "base/base64.h"

namespace podkeeper::coordinator {

constexpr std::string_view kFirstKey = "/podkeeper/coordinators/";
constexpr std::string_view kEndOfCandidates = "/podkeeper/coordinators0";
constexpr std::string_view kMembers = "/podkeeper/coordinators/members/";
// Renewals are this frequent so that two members of etcd can fail to answer within one lease.
constexpr Duration kRenewalPeriod = 500ms;
constexpr Duration kCampaignRetryDelay = 250ms;
constexpr Duration kStepDownTimeout = 300ms;

Election::Election(EventLoop& loop, EtcdMembers members, std::string address, Callback on_change)
    : etcd_{loop, std::move(members)},
      address_{std::move(address)},
      on_change_{std::move(on_change)},
      wake_{loop, [this] { proceed(); }} {
  wake_.set(Instant{});
}

Election::Entry Election::leader() const {
  const auto found = entries_.find(kLeaderKey);
  return found == entries_.end() ? Entry{} : found->second;
}

std::string Election::other_leader() const { return leader().lease == lease_ ? "" : leader().address; }

std::vector<std::string> Election::members() const {
  std::vector<std::string> addresses;
  for (const auto& [key, entry] : entries_) {
    if (key.starts_with(kMembers)) addresses.push_back(entry.address);
  }
  return addresses;
}

// A coordinator that listens only on loopback must not lead, since no other could relay to it.
bool Election::is_reachable() const {
  const auto is_loopback = [](const std::string& text) {
    return api::parse_address(text).value_or(api::Address{}).is_loopback();
  };
  return !is_loopback(address_) || std::ranges::all_of(members(), is_loopback);
}

// Takes the most urgent step. Each step calls this again when it ends.
void Election::proceed() {
  if (term_ && known_until_ >= term_ && leader().written_at != term_) term_.reset();
  if (term_ && !is_reachable()) give_up_lease();
  on_change_();
  if (is_busy_ || is_retiring_) return;
  if (monotonic_now() < paused_until_) return wake_.set(paused_until_);
  if (lease_ == 0) return take_lease();
  if (monotonic_now() >= renew_at_) return renew();
  if (!is_enrolled_)
    return call("kv/put", etcd::put(std::string{kMembers} + address_, address_, lease_),
                [this](JsonView) { is_enrolled_ = true; });
  if (!known_until_) return list();
  if (!etcd_.is_watching()) watch();
  if (!term_ && other_leader().empty() && is_reachable()) return stand();
  wake_.set(renew_at_);
}

void Election::call(std::string_view method, const json::value& body, std::function<void(JsonView)> on_reply) {
  is_busy_ = true;
  etcd_.call(method, body, [this, on_reply = std::move(on_reply)](const Result<json::value>& reply) {
    is_busy_ = false;
    if (!reply) return end_term(reply.error());
    problem_.clear();
    // etcd has been rolled back to a snapshot, and a watch would wait for a revision that may never come.
    if (etcd::revision_of(*reply) < known_until_) known_until_.reset();
    on_reply(*reply);
    proceed();
  });
}

void Election::move_to(const std::string& address) {
  if (std::exchange(address_, address) == address) return;
  give_up_lease();
  wake_.set(Instant{});
}

void Election::end_term(const Error& why) {
  term_.reset();
  known_until_.reset();
  problem_ = why.is(ErrorKind::kStoreChanged) ? "" : why.message;
  renew_at_ = {};
  paused_until_ = monotonic_now() + kCampaignRetryDelay;
  wake_.set(Instant{});
}

// After a lease was lost, etcd may be another one altogether, with revisions of its own.
void Election::take_lease() {
  etcd_.stop_watching();
  known_until_.reset();
  is_enrolled_ = false;
  renew_at_ = monotonic_now() + kRenewalPeriod;
  call("lease/grant", {{"TTL", kLeadersLease / 1s}}, [this](JsonView reply) { lease_ = etcd::number(reply["ID"]); });
}

void Election::renew() {
  renew_at_ = monotonic_now() + kRenewalPeriod;
  call("lease/keepalive", {{"ID", std::to_string(lease_)}}, [this](JsonView reply) {
    if (etcd::number(reply["TTL"]) <= 0) give_up_lease();
  });
}

void Election::give_up_lease() {
  lease_ = 0;
  term_.reset();
  entries_.clear();
}

void Election::note(JsonView entry) {
  entries_[decode_base64(entry["key"].text())] = {decode_base64(entry["value"].text()), etcd::number(entry["lease"]),
                                                  etcd::number(entry["mod_revision"])};
}

void Election::list() {
  etcd_.stop_watching();
  call("kv/range", etcd::range(kFirstKey, kEndOfCandidates), [this](JsonView reply) {
    entries_.clear();
    for (const JsonView entry : reply["kvs"].items()) note(entry);
    known_until_ = etcd::revision_of(reply);
  });
}

// A watch that ends is resumed at the next renewal, from the last revision that it saw.
void Election::watch() {
  json::value request = etcd::range(kFirstKey, kEndOfCandidates);
  request.as_object()["start_revision"] = std::to_string(*known_until_ + 1);
  etcd_.watch(request, [this](JsonView result) {
    // A watch is most often cancelled because its revision has been compacted away.
    if (result["canceled"].is_true() || result["compact_revision"]) known_until_.reset();
    for (const JsonView event : known_until_ ? result["events"].items() : std::vector<JsonView>{}) {
      const JsonView entry = event["kv"];
      event["type"].text() == "DELETE" ? void(entries_.erase(decode_base64(entry["key"].text()))) : note(entry);
      known_until_ = etcd::number(entry["mod_revision"]);
    }
    wake_.set(Instant{});
  });
}

// The key may be this coordinator's, from a term that it ended. Rewriting it makes etcd refuse that term's late writes.
void Election::stand() {
  const json::value request{
      {"compare", json::array(1, etcd::was_last_written_at(kLeaderKey, leader().written_at))},
      {"success", json::array(1, json::value{{"request_put", etcd::put(kLeaderKey, address_, lease_)}})}};
  call("kv/txn", request, [this](JsonView reply) {
    if (reply["succeeded"].is_true()) return void(term_ = etcd::revision_of(reply));
    known_until_.reset();
  });
}

void Election::retire(Callback done) {
  is_retiring_ = true;
  term_.reset();
  const auto on_reply = [done = std::move(done)](const auto&) { done(); };
  etcd_.call("lease/revoke", {{"ID", std::to_string(lease_)}}, on_reply, kStepDownTimeout);
}

}  // namespace podkeeper::coordinator
