// ConfigMaps and Secrets, which have the same rules.
#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {
namespace {

bool is_fixed_data(std::string_view field, const StoredObject& old) {
  return old["immutable"].is_true() && has_word("data binaryData immutable", field);
}

}  // namespace

extern constinit const KindHandler kConfigMapHandler{
    .kind = "ConfigMap",
    .make = make_as<ConfigMap>,
    .is_fixed = is_fixed_data,
};

extern constinit const KindHandler kSecretHandler{
    .kind = "Secret",
    .fixed_fields = "type",
    .is_fixed = is_fixed_data,
};

}  // namespace podkeeper::coordinator
