#include "agent/settings/eviction_settings.h"

#include "manifests/values/resources.h"

namespace podkeeper::agent {
namespace {

using manifests::Field;

Threshold read_threshold(const Field& field, Supply supply) {
  const std::string text = field.spelling();
  const bool is_share = text.ends_with('%');
  const auto number = manifests::Quantity::parse(text.substr(0, text.size() - (is_share ? 1 : 0)));
  if (!number || number->negative() || (is_share && number->units() > 100)) {
    field.error(field.quoted(text) + " must be a quantity like 500Mi, or a share like 10%");
    return {supply};
  }
  if (!is_share) return {supply, std::min(number->units(), manifests::Resources::kMost)};
  // As for the kubelet, 100% turns it off, like 0%.
  return {supply, 0, number->millis() == 100'000 ? 0 : static_cast<double>(number->millis()) / 100'000};
}

}  // namespace

EvictionPolicy read_eviction_policy(const Field& settings) {
  EvictionPolicy policy;
  if (settings["evictionHard"]) policy.thresholds.clear();
  policy.only_if_it_helps = !settings["evictionHard"] && !settings["evictionSoft"];
  for (const Field& period : settings["evictionSoftGracePeriod"].children()) {
    if (!settings["evictionSoft"][period.key()]) period.warn("has no threshold under evictionSoft, and so no effect");
  }
  for (const Supply supply : {Supply::kMemory, Supply::kDisk, Supply::kInodes}) {
    const std::string_view name = names_of(supply).at(static_cast<std::size_t>(supply));
    if (const Field hard = settings["evictionHard"][name]) policy.thresholds.push_back(read_threshold(hard, supply));
    if (const Field soft = settings["evictionSoft"][name]) {
      const Field grace = settings["evictionSoftGracePeriod"][name];
      if (!grace) soft.error("needs a period under evictionSoftGracePeriod");
      policy.thresholds.push_back(read_threshold(soft, supply));
      policy.thresholds.back().soft_grace = parse_duration(grace.text()).value_or(0s);
    }
  }
  policy.transition = parse_duration(settings["evictionPressureTransitionPeriod"].text()).value_or(policy.transition);
  if (const auto longest = settings["evictionMaxPodGracePeriod"].integer(); longest > 0)
    policy.longest_grace = clamped_seconds(*longest);
  return policy;
}

}  // namespace podkeeper::agent
