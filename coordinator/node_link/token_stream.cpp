#include "coordinator/node_link/token_stream.h"

#include "api/kube/account_token.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kLongestRenewalPeriod = 24h;

}  // namespace

void TokenStream::add(const Pod& pod) {
  if (!pod.is_finished() && !api::token_sources_of(pod.document).empty()) renewals_.set(pod.uid, Instant{});
}

void TokenStream::notice(const Change& change) {
  if (!change.after) renewals_.set(change.before->uid, std::nullopt);
  if (if_a<ServiceAccount>(&change.object()) != nullptr && !(change.before && change.after))
    accounts_.insert(change.object().key);
}

std::vector<api::PodTokens> TokenStream::next(const ClusterView& view) {
  for (const Pod* pod : accounts_.empty() ? Pods{} : view.cluster.pods_on(node_)) {
    if (renewals_.contains(pod->uid) && accounts_.contains(pod->account())) add(*pod);
  }
  accounts_.clear();
  std::vector<api::PodTokens> due;
  for (const std::string& uid : renewals_.take_due(view.now.monotonic)) {
    if (const Pod* pod = view.cluster.find_uid<Pod>(uid); pod != nullptr && !pod->is_finished())
      due.push_back(tokens_for(*pod, view));
  }
  return due;
}

// A pod's tokens change at fixed times from its creation. Every leader thus makes the same ones, and a node that
// connects again has nothing to rewrite.
api::PodTokens TokenStream::tokens_for(const Pod& pod, const ClusterView& view) {
  const StoredObject* account = view.cluster.find(pod.account());
  api::PodTokens sent{pod.uid};
  Duration until_renewal = kLongestRenewalPeriod;
  for (const JsonView source : account != nullptr ? api::token_sources_of(pod.document) : std::vector<JsonView>{}) {
    const std::int64_t seconds = source["expirationSeconds"].integer().value_or(3600);
    const Duration lifetime =
        seconds == kUsualTokenSeconds ? kLongestPeriod : std::max<Duration>(clamped_seconds(seconds), 10min);
    const Duration period =
        std::min<Duration>(std::chrono::floor<std::chrono::seconds>(lifetime / 5 * 4), kLongestRenewalPeriod);
    const Duration age = ((view.now.wall - pod.created()) % period + period) % period;
    const std::string audience = source["audience"].text().empty() ? api::kApiAudience : source["audience"].string();
    const WallTime issued = view.now.wall - age;
    const api::TokenClaims claims{
        {account->key, account->uid}, api::Referent{pod.key, pod.uid}, {audience}, issued, issued + lifetime};
    sent.tokens.push_back({api::Token::terms_of(source), api::sign_token(claims, key_)});
    until_renewal = std::min(until_renewal, period - age);
  }
  renewals_.set(pod.uid, view.now.monotonic + until_renewal);
  return sent;
}

}  // namespace podkeeper::coordinator
