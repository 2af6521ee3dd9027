#include "agent/settings/network_settings.h"

#include "manifests/validation/validate.h"

namespace podkeeper::agent {
namespace {

constexpr int kWidest = 8;
constexpr int kNarrowest = 29;

void read_range(const manifests::Field& field, Ipv4Range& range) {
  if (!field) return;
  const auto read = Ipv4Range::parse(field.text());
  if (!read || read->prefix < kWidest || read->prefix > kNarrowest)
    return field.error(field.quoted(field.text()) +
                       " must be the first address of an IPv4 range, and /8 to /29, like " + range.text());
  for (const char* special : {"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3"}) {
    if (read->overlaps(Ipv4Range::parse(special).value()))
      return field.error(std::string{"must not overlap "} + special);
  }
  range = *read;
}

}  // namespace

api::NetworkSettings read_network_settings(const manifests::Field& root) {
  api::NetworkSettings settings;
  read_range(root["clusterCIDR"], settings.cluster_range);
  read_range(root["serviceClusterIPRange"], settings.service_range);
  if (settings.cluster_range.overlaps(settings.service_range)) {
    root[root["serviceClusterIPRange"] ? "serviceClusterIPRange" : "clusterCIDR"].error(
        "makes the pods' range " + settings.cluster_range.text() + " overlap the Services' " +
        settings.service_range.text());
  }
  const manifests::Field prefix = root["nodeCIDRMaskSize"];
  prefix.require_range(settings.cluster_range.prefix, kNarrowest);
  // By default, a small range is still shared among sixteen nodes.
  settings.node_prefix = static_cast<int>(
      prefix.integer().value_or(std::clamp(settings.cluster_range.prefix + 4, settings.node_prefix, kNarrowest)));
  if (const manifests::Field domain = root["clusterDomain"]; !domain.text().empty()) {
    settings.domain = domain.text().substr(0, domain.text().size() - (domain.text().ends_with('.') ? 1 : 0));
    domain.check(domain.text(), manifests::dns_subdomain_problem(settings.domain));
  }
  if (root["nodeNetworkEncryption"].text() == "none") settings.encryption = api::Encryption::kNone;
  return settings;
}

}  // namespace podkeeper::agent
