// What the query of a create, an update or a patch says about how it is to be done.
#pragma once

#include "coordinator/model/api_error.h"

namespace podkeeper::coordinator {

// The name under which a writer owns fields. It is the client's own choice, and says nothing of who the user is.
struct FieldManager {
  std::string name;
  std::string subresource;

  auto operator<=>(const FieldManager&) const = default;
};

bool is_manager_name(std::string_view name);

// What becomes of a field that the schema does not have.
enum class FieldValidation : std::uint8_t { kUnset, kStrict, kWarn, kIgnore };

struct WriteOptions {
  std::string field_manager;
  bool dry_run = false;
  bool force = false;
  FieldValidation validation = FieldValidation::kUnset;

  static ApiResult<WriteOptions> parse(const api::Request& request, bool is_apply);
};

}  // namespace podkeeper::coordinator
