#pragma once

#include "coordinator/engine/field_ownership.h"
#include "coordinator/engine/registry.h"
#include "coordinator/model/api_error.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

struct Deletion {
  std::optional<std::int64_t> grace;
  // kForegroundFinalizer or kOrphanFinalizer, unless dependents are to go in the background.
  std::string_view finalizer;
  bool dry_run = false;
};

// The one way in which the cluster changes, for every kind. Each Change that it makes names its user as the author.
class Writer {
 public:
  Writer(Registry& registry, User user) : registry_{registry}, user_{std::move(user)} {}

  // The same user's writer, which owns what it writes under that name, and records the owners of what it creates.
  // Without a name, the coordinator owns what is written, and a new object has no owners until its first apply.
  Writer as_manager(FieldManager manager) const;

  const User& user() const { return user_; }
  const Cluster& cluster() const { return registry_.cluster(); }
  const Settings& settings() const { return registry_.settings(); }
  std::int64_t revision() const { return registry_.revision(); }
  Moment now() const { return registry_.now(); }

  // These pass admission, and return what is stored, with its managedFields.
  ApiResult<manifests::Object> create(json::value written, const Kind& kind, bool dry_run = false);
  ApiResult<manifests::Object> update(const StoredObject& old, json::value written, bool dry_run = false);
  ApiResult<manifests::Object> update_status(const StoredObject& old, JsonView written, bool dry_run = false);
  // As `create`, for a controller, which needs only the new object's name.
  ApiResult<std::string> add(json::value written);
  // Server-side apply. It creates the object if that is missing.
  ApiResult<manifests::Object> apply(json::value configuration, ApplyMode mode, bool dry_run = false);
  // Returns the object's last version, whether that is gone or only marked for deletion.
  ApiResult<json::value> remove(const StoredObject& object, const Deletion& deletion);

  // These check nothing. An object that is being deleted goes once it has no grace and no finalizer left.
  void put(json::value document);
  void put_with_owners(Merged object);
  void patch(const StoredObject& object, const json::value& merge);
  // Null removes the annotation.
  void annotate(const StoredObject& object, std::string_view name, const json::value& value);
  void erase(const ObjectKey& key);
  // Records an event, or counts one more of it. With a `total`, that is its count.
  void record(const ObjectKey& about, const std::string& uid, const api::Event& event, const std::string& source,
              std::optional<int> total = std::nullopt);
  // An event of the coordinator's own, which happens now.
  void note(const StoredObject& about, const Plan::Note& note);
  // Makes those that are missing.
  void add_built_ins();

 private:
  ApiResult<manifests::Object> admit_new(json::value written, const Kind& kind);
  ApiResult<manifests::Object> admit_next(const StoredObject& old, json::value written, bool is_apply);
  ApiResult<manifests::Object> store_admitted(manifests::Object object, const ManagedFields& owners, bool dry_run);
  // The managedFields after an unchecked write.
  std::string owners_after(const StoredObject* old, JsonView document) const;
  json::value store(json::value document, const std::string& managed_fields, bool dry_run);
  // Gives the document what the server sets in its metadata. False if there is nothing to commit.
  bool stamp(json::value& document, const std::string& managed_fields, bool dry_run);
  void commit(json::value document, const std::string& managed_fields);
  void limit_events();

  Registry& registry_;
  User user_;
  FieldManager manager_{"podkeeper-coordinator"};
  bool tracks_new_objects_ = false;
};

}  // namespace podkeeper::coordinator
