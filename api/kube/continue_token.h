#pragma once

#include "base/json.h"

namespace podkeeper::api {

// Where the next page of a list starts. It grants nothing: the request's own path and selectors choose the objects.
struct ContinueToken {
  std::int64_t revision = 0;
  // The last object of the page before.
  std::string ns;
  std::string name;
  std::string uid;

  bool operator==(const ContinueToken&) const = default;
  static Result<ContinueToken> parse(std::string_view text);
  // It needs no escaping in a query.
  std::string text() const;
};

}  // namespace podkeeper::api
