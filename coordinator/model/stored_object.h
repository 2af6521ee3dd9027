#pragma once

#include <set>

#include "api/node/node_protocol.h"

namespace podkeeper::coordinator {

using manifests::Diagnostics;
using manifests::Kind;
using manifests::ObjectKey;

// An absent number is 0, and an absent time is 1970.
inline std::int64_t number_in(JsonView field) { return field.integer().value_or(0); }
inline WallTime time_in(JsonView stamp) { return parse_rfc3339(stamp.text()).value_or(WallTime{}); }

// A view is a struct whose first member is a part of a document, and whose other members are read from that part.
template <class View>
std::vector<View> views_of(JsonView list) {
  std::vector<View> views;
  for (const JsonView item : list.items()) views.push_back(View{item});
  return views;
}

struct OwnerReference {
  JsonView source;
  std::string_view uid = source["uid"].text();
  std::string_view name = source["name"].text();
  bool is_controller = source["controller"].is_true();
  bool blocks_deletion = source["blockOwnerDeletion"].is_true();

  explicit operator bool() const { return static_cast<bool>(source); }
};

struct ConditionView {
  JsonView source;
  std::string_view type = source["type"].text();
  std::string_view status = source["status"].text();
  std::string_view reason = source["reason"].text();
  std::string_view message = source["message"].text();

  static ConditionView in(JsonView conditions, std::string_view type) { return {conditions.item_with("type", type)}; }
  explicit operator bool() const { return static_cast<bool>(source); }
  bool is_true() const { return status == "True"; }
  WallTime since() const { return time_in(source["lastTransitionTime"]); }
};

// Null if the document has none.
json::value take_managed_fields(json::value& document);
json::value with_managed_fields(json::value document, const std::string& managed_fields);

// One version of an API object, which never changes. A kind whose fields are decided on has a subclass that spells each
// field once, because a misspelt key would silently read as empty.
struct StoredObject {
  StoredObject(json::value content, Instant now);
  StoredObject(const StoredObject&) = delete;
  virtual ~StoredObject() = default;

  // The JSON of metadata.managedFields, or nothing. As text it takes far less memory, and outside the document it
  // reaches no controller and no node.
  std::string managed_fields;
  json::value document;
  Instant stored_at;  // Or loaded at, if an earlier coordinator stored it.
  ObjectKey key = ObjectKey::of(document);
  const Kind& kind = key.traits();
  std::string uid = metadata()["uid"].string();  // Of two objects, the later one's sorts later.
  OwnerReference controller = find_controller();

  // The document with its managedFields, as clients and the database have it.
  json::value whole() const { return with_managed_fields(document, managed_fields); }
  std::string whole_text() const;

  JsonView operator[](std::string_view field) const { return JsonView{document}[field]; }
  JsonView metadata() const { return (*this)["metadata"]; }
  JsonView spec() const { return (*this)["spec"]; }
  JsonView status() const { return (*this)["status"]; }

  JsonView labels() const { return metadata()["labels"]; }
  JsonView annotation(std::string_view name) const { return metadata()["annotations"][name]; }
  std::vector<OwnerReference> owners() const { return views_of<OwnerReference>(metadata()["ownerReferences"]); }
  std::vector<std::string> finalizers() const { return metadata()["finalizers"].strings(); }
  bool has_finalizer(std::string_view name) const { return std::ranges::count(finalizers(), name) > 0; }
  WallTime created() const { return time_in(metadata()["creationTimestamp"]); }
  std::int64_t generation() const { return number_in(metadata()["generation"]); }
  // A pod that only lists one that a node runs from its own directory.
  bool is_mirror() const { return static_cast<bool>(annotation(api::kMirrorAnnotation)); }
  bool is_deleting() const { return is_deleting_; }
  std::optional<std::int64_t> deletion_grace() const { return metadata()["deletionGracePeriodSeconds"].integer(); }
  JsonView conditions() const { return status()["conditions"]; }
  ConditionView condition(std::string_view type) const { return ConditionView::in(conditions(), type); }

  // The tags under which the Cluster indexes it, beside its uid and its owners.
  virtual void add_tags(std::set<std::string>& /*tags*/) const {}
  // Whether the nodes need a pod network for its sake.
  virtual bool uses_network() const { return false; }

 private:
  OwnerReference find_controller() const {
    for (const OwnerReference& owner : owners()) {
      if (owner.is_controller) return owner;
    }
    return {};
  }

  bool is_deleting_ = static_cast<bool>(metadata()["deletionTimestamp"]);
};

using StoredObjectPtr = std::shared_ptr<const StoredObject>;
// The pointers are valid until the next write.
template <class T>
using ListOf = std::vector<const T*>;
using StoredObjects = ListOf<StoredObject>;

// Null if the object is null, or of another kind.
template <class T>
const T* if_a(const StoredObject* object) {
  return dynamic_cast<const T*>(object);
}
// For an object whose kind is known.
template <class T>
const T& as(const StoredObject& object) {
  return dynamic_cast<const T&>(object);
}

}  // namespace podkeeper::coordinator
