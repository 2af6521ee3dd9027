#pragma once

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

  const Cluster& cluster() const { return registry_.cluster(); }
  const Settings& settings() const { return registry_.settings(); }
  std::int64_t revision() const { return registry_.revision(); }
  Moment now() const { return registry_.now(); }

  // These pass admission, and return what is stored.
  ApiResult<manifests::Object> create(json::value written, const Kind& kind, bool dry_run = false);
  ApiResult<manifests::Object> update(const StoredObject& old, json::value written, bool dry_run = false);
  ApiResult<manifests::Object> update_status(const StoredObject& old, JsonView written, bool dry_run = false);
  // Returns the object's last version, whether that is gone or only marked for deletion.
  ApiResult<json::value> remove(const StoredObject& object, const Deletion& deletion);

  // These check nothing. An object that is being deleted goes once it has no grace and no finalizer left.
  json::value put(json::value document, bool dry_run = false);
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
  void limit_events();

  Registry& registry_;
  User user_;
};

}  // namespace podkeeper::coordinator
