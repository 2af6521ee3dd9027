#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/plan.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

// A write that is valid by itself, and is yet to be checked against the cluster and the version before.
struct Admission {
  json::value& document;  // As it is to be stored.
  ObjectKey key;
  const StoredObject* old;  // Null for a new object.
  const User& user;
  const ClusterView& view;
  Diagnostics& warnings;

  json::object& spec() const { return object_at(document, "spec"); }
  json::object& status() const { return object_at(document, "status"); }
  // What the server filled in stays, if a new version is written without it.
  void keep_in_spec(std::string_view fields) const;
  void keep_annotation(std::string_view name) const;
  // Unless the object is being deleted.
  void add_finalizer(std::string_view name) const;
};

// Whose controllers must run again after a change.
struct Wakes {
  std::set<std::string> uids;
  bool retries_placement = false;  // Pods that had no node to go to may have one.

  void add(const StoredObject* object) {
    if (object != nullptr) uids.insert(object->uid);
  }
  template <class T>
  void add(const ListOf<T>& objects) {
    for (const T* object : objects) add(object);
  }
};

struct Trigger {
  const char* kind;  // Of the object that has changed. With a string_view, g++ 12 refuses a constinit handler.
  void (*wake)(const Change&, const ClusterView&, Wakes&);
};

template <class T>
StoredObjectPtr make_as(json::value document, Instant now) {
  return std::make_shared<const T>(std::move(document), now);
}

// A Trigger for a kind all of whose objects may be waiting for the change.
template <class T>
void wake_all(const Change& /*change*/, const ClusterView& view, Wakes& wakes) {
  wakes.add(view.cluster.list<T>());
}

// What the coordinator does about one kind. Each file in coordinator/kinds defines one, and all.cpp lists them. No hook
// does I/O or keeps state, and any but `make` may be null. A kind with no handler is stored as it is written.
struct KindHandler {
  std::string_view kind;
  StoredObjectPtr (*make)(json::value, Instant) = make_as<StoredObject>;
  // The objects that every cluster has, and gets back if they are removed.
  std::vector<json::value> (*built_ins)() = nullptr;

  // Edits an update before it is validated.
  void (*prepare_update)(json::value& written, const StoredObject& old) = nullptr;
  ApiResult<void> (*admit)(const Admission&) = nullptr;
  // The fields that no update may change, at the top or in the spec: "type spec.selector".
  std::string_view fixed_fields;
  // For the fields that a list cannot name.
  bool (*is_fixed)(std::string_view field, const StoredObject& old) = nullptr;
  ApiResult<void> (*admit_status)(json::value& status, const StoredObject& old) = nullptr;
  ApiResult<void> (*may_delete)(const StoredObject&, const Cluster&) = nullptr;
  // What a client that deletes or evicts the object is warned of.
  Diagnostics (*deletion_warnings)(const StoredObject&, const Cluster&) = nullptr;
  // Edits the object as it is marked for deletion. Returns the seconds of grace that it gets; without this hook, none.
  std::int64_t (*begin_deletion)(json::value&, const StoredObject&, std::optional<std::int64_t> grace) = nullptr;
  // If it is set, the garbage collector leaves these objects alone, and gives this reason.
  std::string_view never_collected;
  // Edits an object from a backup, as it is restored at that revision.
  void (*restore)(json::value& document, std::int64_t revision) = nullptr;

  // The controller. It runs after a change to the object, its dependents or its owners, and when a trigger wakes it.
  Plan (*control)(const StoredObject&, const ClusterView&) = nullptr;
  std::initializer_list<Trigger> triggers;
  // Beside status and scale, which follow from the schema and the Kind.
  std::string_view subresources;
};

}  // namespace podkeeper::coordinator
