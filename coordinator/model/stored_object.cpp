#include "coordinator/model/stored_object.h"

namespace podkeeper::coordinator {

json::value take_managed_fields(json::value& document) {
  if (!JsonView{document}["metadata"].value().is_object()) return nullptr;
  json::object& metadata = object_at(document, "metadata");
  json::value* const found = metadata.if_contains("managedFields");
  if (found == nullptr) return nullptr;
  json::value entries = std::move(*found);
  metadata.stable_erase("managedFields");
  return entries;
}

json::value with_managed_fields(json::value document, const std::string& managed_fields) {
  if (!managed_fields.empty())
    object_at(document, "metadata")["managedFields"] = parse_json(managed_fields).value_or({});
  return document;
}

StoredObject::StoredObject(json::value content, Instant now)
    : managed_fields{JsonView{content}["metadata"]["managedFields"] ? to_text(take_managed_fields(content)) : ""},
      document(std::move(content)),
      stored_at{now} {}

std::string StoredObject::whole_text() const {
  if (managed_fields.empty()) return to_text(document);
  std::string text;
  for (const auto& [name, value] : JsonView{document}.entries()) {
    text.append(text.empty() ? "{" : ",")
        .append(to_text(json::string{name}))
        .append(":")
        .append(to_text(value.value()));
    if (name == "metadata") text.insert(text.size() - 1, R"(,"managedFields":)" + managed_fields);
  }
  return text + "}";
}

}  // namespace podkeeper::coordinator
