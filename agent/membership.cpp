#include "agent/membership.h"

#include "api/join_token.h"
#include "base/base64.h"
#include "base/json_fields.h"
#include "base/log.h"
#include "base/state_file.h"

namespace podkeeper::agent {

Result<std::optional<Membership>> Membership::load(const StateDir& state) {
  const auto stored = read_state_file(state.membership());
  if (stored) return std::optional{from_json<Membership>(*stored)};
  if (stored.error().code == ENOTSUP) return stored.error();
  if (!path_exists(state.membership())) return std::optional<Membership>{};
  // It must not fall back on a coordinator of its own, which would tell it to stop every assigned pod.
  log::warn(stored.error().message);
  return std::optional{
      Membership{.node_name = JsonView{read_state_file(state.last_good_settings()).value_or({})}["nodeName"].string()}};
}

Result<Membership> Membership::with_token(std::string_view text, const std::string& name, const StateDir& state) const {
  const auto token = api::JoinToken::parse(text);
  if (!token) return Error{"--join " + token.error().message};
  if (short_hash(token->text()) == token_digest) return *this;
  Membership joining =
      encode_base64(token->pin) == pin && name == node_name ? *this : Membership{.key = api::new_private_key()};
  joining.node_name = name;
  joining.address = token->address.authority();
  joining.pin = encode_base64(token->pin);
  joining.token_digest = short_hash(token->text());
  joining.unused_secret = encode_base64(token->secret);
  if (const auto saved = write_durably(state.membership(), state_file_text(to_json(joining))); !saved)
    return saved.error();
  return joining;
}

Result<api::Endpoint> Membership::endpoint() const {
  const auto place = api::parse_address(address);
  if (!place) return Error{"this node's record of its cluster is damaged; join again"};
  // Joining needs no certificate, and an expired one would be refused.
  const api::Credentials own = unused_secret.empty() ? api::Credentials{key, certificate} : api::Credentials{};
  auto tls = api::TlsContext::make(api::TlsContext::Side::kClient, own, decode_base64(pin));
  if (!tls) return tls.error();
  return api::Endpoint{.address = *place, .tls = std::move(*tls)};
}

}  // namespace podkeeper::agent
