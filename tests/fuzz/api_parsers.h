// The checks of what a client writes in managedFields, in an apply, in the query of a list and as its token.
#pragma once

#include <stdexcept>

#include "api/kube/account_token.h"
#include "api/kube/continue_token.h"
#include "manifests/schema/field_selector.h"
#include "manifests/schema/structured_merge.h"

namespace podkeeper::testing {

inline void check_fields(std::string_view bytes) {
  const auto written = parse_json(bytes);
  const auto set = written ? manifests::FieldSet::from_fields_v1(*written) : written.error();
  if (!set) return;
  const auto again = manifests::FieldSet::from_fields_v1(set->to_fields_v1());
  if (!again || *again != *set) throw std::logic_error{"a field set reads back the same"};
  if (set->common_with(set->with_parents()).paths() != set->paths())
    throw std::logic_error{"parents add, and take nothing"};
}

// An object on the first line, and a configuration after it.
inline void check_applies(std::string_view bytes) {
  const std::string_view first = bytes.substr(0, bytes.find('\n'));
  const auto live = parse_json(first);
  const auto wanted = parse_json(bytes.substr(first.size()));
  if (!live || !wanted) return;
  json::value merged = manifests::merge_configuration(*live, *wanted, "Pod");
  const json::value again = manifests::merge_configuration(merged, *wanted, "Pod");
  const manifests::FieldChanges changes = manifests::changes_between(merged, again, "Pod");
  if (!changes.set.empty() || !changes.removed.empty()) throw std::logic_error{"an apply may be repeated"};
  manifests::remove_unowned(merged, manifests::fields_set_by(*live, "Pod"), manifests::fields_set_by(*wanted, "Pod"),
                            "Pod");
  manifests::remove_emptied_maps(merged, manifests::changes_between(*live, merged, "Pod").removed, {}, "Pod");
}

inline void check_continue_tokens(std::string_view bytes) {
  const auto token = api::ContinueToken::parse(bytes);
  if (token && (token->text() != bytes || token->revision <= 0)) throw std::logic_error{"a token has one spelling"};
}

// The bytes are tried as a token, and as the claims of one, since no fuzzer will find a signature.
inline void check_account_tokens(std::string_view bytes) {
  if (api::read_token(bytes, "a key")) throw std::logic_error{"only a signed token is read"};
  const auto payload = parse_json(bytes);
  if (!payload) return;
  const api::TokenClaims claims = api::TokenClaims::in(*payload);
  const std::string token = api::sign_token(claims, "a key");
  const auto again = api::read_token(token, "a key");
  if (token.size() <= api::kLongestToken && (!again || *again != claims))
    throw std::logic_error{"claims read back the same"};
  if (api::read_token(token, "another key")) throw std::logic_error{"a token has one key"};
}

inline void check_field_selectors(std::string_view bytes) {
  const auto parse = [](std::string_view text) {
    return manifests::FieldSelector::parse(text, "Pod", "spec.hostNetwork");
  };
  const auto selector = parse(bytes);
  if (!selector) return;
  const auto twice = parse(std::string{bytes} + "," + std::string{bytes});
  const json::value pod{{"metadata", {{"name", "a"}}}};
  if (!twice || twice->matches(pod) != selector->matches(pod)) throw std::logic_error{"a test may be repeated"};
}

}  // namespace podkeeper::testing
