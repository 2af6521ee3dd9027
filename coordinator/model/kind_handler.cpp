#include "coordinator/model/kind_handler.h"

namespace podkeeper::coordinator {

void Admission::keep_in_spec(std::string_view fields) const {
  for (const std::string_view field : words(fields)) {
    if (old != nullptr && old->spec()[field]) spec().emplace(field, old->spec()[field].value());
  }
}

void Admission::keep_annotation(std::string_view name) const {
  if (old != nullptr && old->annotation(name)) annotations_in(document).emplace(name, old->annotation(name).value());
}

void Admission::add_finalizer(std::string_view name) const {
  if (old != nullptr && old->is_deleting()) return;
  json::array& finalizers = array_at(object_at(document, "metadata"), "finalizers");
  if (std::count(finalizers.begin(), finalizers.end(), json::value(name)) == 0) finalizers.emplace_back(name);
}

}  // namespace podkeeper::coordinator
