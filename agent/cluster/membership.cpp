#include "agent/cluster/membership.h"

#include "base/base64.h"
#include "base/json_fields.h"
#include "base/os/log.h"
#include "base/os/state_file.h"

namespace podkeeper::agent {

Result<std::optional<Membership>> Membership::load(const StateDir& state) {
  const auto stored = read_state_file(state.membership());
  if (stored) return std::optional{from_json<Membership>(*stored)};
  if (stored.error().is(ErrorKind::kNewerFormat)) return stored.error();
  if (!path_exists(state.membership())) return std::optional<Membership>{};
  // It must not fall back on a coordinator of its own, which would tell it to stop every assigned pod.
  log::warn(stored.error().message);
  return std::optional{
      Membership{.node_name = JsonView{read_state_file(state.last_good_settings()).value_or({})}["nodeName"].string()}};
}

Result<Membership> Membership::apply_with(const api::JoinToken& token, const std::string& name, const StateDir& state) {
  std::string key = read_file(state.node_key()).value_or("");
  if (!api::public_key_of(key)) {
    key = api::new_private_key();
    if (const auto saved = write_durably(state.node_key(), key); !saved) return saved.error();
  }
  return Membership{.node_name = name,
                    .address = token.address.authority(),
                    .pin = encode_base64(token.pin),
                    .key = key,
                    .token_digest = short_hash(token.text()),
                    .secret = encode_base64(token.secret)};
}

bool is_own_token(const api::JoinToken& token, const StateDir& state) {
  return read_file(state.own_pin()).value_or("") == encode_base64(token.pin);
}

Result<std::vector<api::Endpoint>> Membership::endpoints() const {
  const auto tls = api::TlsContext::make(api::TlsContext::Side::kClient, {key, certificate}, decode_base64(pin));
  if (!tls) return tls.error();
  std::vector<api::Endpoint> found;
  for (const std::string& each : with_earlier({address}, coordinators)) {
    if (const auto place = api::parse_address(each)) found.push_back({.address = *place, .tls = *tls});
  }
  if (found.empty()) return Error{"this node's record of its cluster is damaged; join again"};
  return found;
}

std::vector<api::Endpoint> local_endpoints(const StateDir& state, const std::vector<std::string>& known_addresses) {
  std::vector<api::Endpoint> found{{state.coordinator_socket()}};
  const auto stored = read_state_file(state.coordinator_access());
  if (!stored) return found;
  auto access = from_json<Membership>(*stored);
  const std::string known = read_file(state.known_coordinators()).value_or("");
  for (const std::string_view address : words(known)) access.coordinators.emplace_back(address);
  access.coordinators = with_earlier(known_addresses, access.coordinators);
  // Its own coordinator is tried once, by the socket.
  std::erase(access.coordinators, std::exchange(access.address, {}));
  std::ranges::move(access.endpoints().value_or({}), std::back_inserter(found));
  return found;
}

Result<std::vector<api::Endpoint>> endpoints_of_node(const StateDir& state) {
  const auto membership = Membership::load(state);
  if (!membership) return membership.error();
  return *membership ? (*membership)->endpoints() : local_endpoints(state);
}

std::vector<std::string> with_earlier(std::vector<std::string> addresses, const std::vector<std::string>& earlier) {
  constexpr std::size_t kEnough = 9;
  for (const std::string& address : earlier) {
    if (addresses.size() < kEnough && std::ranges::count(addresses, address) == 0) addresses.push_back(address);
  }
  return addresses;
}

}  // namespace podkeeper::agent
