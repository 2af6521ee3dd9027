#include "coordinator/engine/admission.h"

#include "coordinator/kinds/all.h"
#include "coordinator/rights/privileges.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kLargestObject = 3U << 20U;

ApiResult<void> check_namespace(const ObjectKey& key, const Cluster& cluster) {
  if (key.ns.empty()) return {};
  const StoredObject* ns = cluster.find_namespace(key.ns);
  if (ns == nullptr) return not_found({"Namespace", "", key.ns});
  if (ns->is_deleting()) return forbidden(key, "its namespace is being deleted");
  return {};
}

// The status and what the server put in the metadata stay, whatever an update says.
void carry_over(json::object& object, const StoredObject& old) {
  if (old.status()) object["status"] = old.status().value();
  json::object& metadata = object_at(object, "metadata");
  for (const char* field : {"uid", "creationTimestamp", "generation", "resourceVersion", "deletionTimestamp",
                            "deletionGracePeriodSeconds"}) {
    if (old.metadata()[field]) metadata[field] = old.metadata()[field].value();
  }
}

ApiResult<void> check_metadata(JsonView metadata, const ObjectKey& key, const StoredObject* old) {
  if (std::ranges::count_if(views_of<OwnerReference>(metadata["ownerReferences"]), &OwnerReference::is_controller) > 1)
    return invalid(key, "metadata.ownerReferences", "only one reference can have controller: true");
  if (metadata["annotations"][api::kMirrorAnnotation] && (old == nullptr || !old->is_mirror()))
    return invalid(key, "metadata.annotations", std::string{api::kMirrorAnnotation} + " is set by nodes alone");
  return {};
}

ApiResult<void> check_fixed_fields(JsonView updated, const StoredObject& old, const KindHandler& handler) {
  for (const auto& [prefix, before, after] :
       {std::tuple{"spec.", old.spec(), updated["spec"]}, std::tuple{"", JsonView{old.document}, updated}}) {
    for (const JsonView side : {before, after}) {
      for (const auto& [name, value] : side.entries()) {
        const std::string field = prefix + std::string{name};
        const bool is_fixed =
            has_word(handler.fixed_fields, field) || (handler.is_fixed != nullptr && handler.is_fixed(field, old));
        if (is_fixed && before[name].value() != after[name].value())
          return invalid(old.key, field, "field is immutable; delete the " + old.key.kind + " and create it again");
      }
    }
  }
  return {};
}

}  // namespace

Diagnostics warnings_beyond(const json::value& document, const Kind& kind, Diagnostics warnings) {
  if (warnings.empty()) return warnings;
  const Diagnostics known = manifests::check_object(document, kind).warnings;
  std::erase_if(warnings, [&](const auto& warning) { return std::ranges::count(known, warning) > 0; });
  return warnings;
}

ApiResult<manifests::Object> admit(json::value written, const Kind& kind, const StoredObject* old, const User& user,
                                   const ClusterView& view, std::string_view new_uid) {
  const KindHandler& handler = handler_for(kind.name);
  if (old != nullptr && handler.prepare_update != nullptr) handler.prepare_update(written, *old);
  manifests::Object checked = manifests::check_object(written, kind);
  const ObjectKey key = checked.key();
  if (has_errors(checked.warnings)) return invalid(key, checked.warnings);
  const std::string text = to_text(checked.document);
  if (text.size() > kLargestObject) return ApiError{413, "the object is larger than the limit of 3 MiB"};
  if (!is_valid_utf8(text)) return ApiError{400, "the object holds text that is not UTF-8"};

  if (old == nullptr) object_at(checked.document, "metadata")["uid"] = new_uid;
  if (old != nullptr) carry_over(checked.document.as_object(), *old);
  if (kind.complete_stored != nullptr) kind.complete_stored(checked.document.as_object());
  ApiResult<void> allowed = old == nullptr ? check_namespace(key, view.cluster) : ApiResult<void>{};
  const Admission write{checked.document, key, old, user, view, checked.warnings};
  if (allowed && handler.admit != nullptr) allowed = handler.admit(write);
  if (allowed) allowed = admit_privileges(write, handler.make);
  if (allowed) allowed = check_metadata(JsonView{checked.document}["metadata"], key, old);
  if (allowed && old != nullptr) allowed = check_fixed_fields(checked.document, *old, handler);
  if (!allowed) return allowed.error();
  // Whoever only changes a label need not be warned again of what the object was made with.
  if (old != nullptr) checked.warnings = warnings_beyond(old->document, kind, std::move(checked.warnings));
  return checked;
}

ApiResult<json::value> admit_status(JsonView written, const StoredObject& old) {
  const manifests::SourceMap nowhere;
  Diagnostics findings;
  const manifests::Field given = manifests::Field{written, nowhere, findings}["status"];
  json::value status = conform(given, manifests::kubernetes_schema(), old.key.kind + "Status");
  for (const manifests::Field& condition : given["conditions"].items()) condition["type"].require();
  if (old.status()["phase"]) given["phase"].require();
  if (has_errors(findings)) return invalid(old.key, findings);
  if (const auto hook = handler_for(old.key.kind).admit_status) {
    if (const auto allowed = hook(status, old); !allowed) return allowed.error();
  }
  json::value document = old.document;
  document.as_object()["status"] = std::move(status);
  return document;
}

ApiResult<void> admit_deletion(const StoredObject& object, const Cluster& cluster) {
  const auto hook = handler_for(object.key.kind).may_delete;
  return hook != nullptr ? hook(object, cluster) : ApiResult<void>{};
}

}  // namespace podkeeper::coordinator
