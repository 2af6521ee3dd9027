#include "base/ipv4.h"
#include "manifests/kinds/kind.h"
#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::size_t kMostEndpoints = 1000;

void validate_endpoint_slice(const Field& slice) {
  const bool is_ipv4 = slice["addressType"].text() == "IPv4";
  if (!is_ipv4) slice["addressType"].warn("is not IPv4, so the slice has no effect");
  if (slice["endpoints"].items().size() > kMostEndpoints) return slice["endpoints"].error("must not be more than 1000");
  for (const Field& endpoint : slice["endpoints"].items()) {
    endpoint["addresses"].require();
    check_name(endpoint["hostname"], dns_label_problem);
    for (const Field& address : is_ipv4 ? endpoint["addresses"].items() : std::vector<Field>{}) {
      const auto parsed = Ipv4::parse(address.text());
      if (!parsed) address.error(quote(address.text()) + " must be an IPv4 address");
      if (parsed && (parsed == Ipv4{} || parsed->is_loopback() || address.text().starts_with("169.254.")))
        address.error("must not be unspecified, loopback or link-local");
    }
  }
  std::set<std::string> names;
  for (const Field& port : slice["ports"].items()) {
    check_name(port["name"], dns_label_problem);
    if (!names.insert(port["name"].string()).second) port["name"].error(quote(port["name"].text()) + " is used twice");
    port["port"].require_range(1, kHighestPort);
  }
}

Columns slice_columns(const Row& row) {
  return {row.name(),
          {"AddressType", row.object["addressType"].string()},
          {"Ports", or_none(field_of_each(row.object["ports"], "port"))},
          row.endpoints(),
          row.age()};
}

}  // namespace

extern constinit const Kind kEndpointSlice{
    .name = "EndpointSlice",
    .api_version = "discovery.k8s.io/v1",
    .plural = "endpointslices",
    .use = Use::kInCluster,
    .validate = validate_endpoint_slice,
    .columns = slice_columns,
};

}  // namespace podkeeper::manifests
