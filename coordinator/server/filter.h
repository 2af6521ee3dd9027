// Which objects a request means, and the form in which it wants them.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"
#include "coordinator/model/request_info.h"
#include "manifests/schema/field_selector.h"

namespace podkeeper::coordinator {

class Filter {
 public:
  static ApiResult<Filter> parse(const RequestInfo& target, const api::Request& request);

  // The kind, and the namespace and name if the path has them.
  const ObjectKey& scope() const { return key_; }
  bool has_selector() const { return !labels_.empty() || !fields_.empty(); }
  bool matches(const StoredObject& object) const;
  // All that may match. It is cheap to take, and the rest of a list can then be made on another thread.
  std::vector<StoredObjectPtr> candidates(const Cluster& cluster) const { return cluster.snapshot(key_.kind, key_.ns); }
  StoredObjects select(const std::vector<StoredObjectPtr>& candidates) const;

  // An object, its metadata alone, or a Table of its one row.
  json::value show(json::value document, WallTime now) const;
  // These two give JSON text.
  std::string show(const StoredObject& object, WallTime now) const;
  std::string show_list(const StoredObjects& objects, json::object metadata, WallTime now) const;

 private:
  enum class Form : std::uint8_t { kWhole, kMetadata, kTable };

  static Form form_accepted(std::string_view accept);
  json::value in_own_group(json::value document) const;
  json::object empty_table(json::object metadata) const;
  json::value row_of(const json::value& document, WallTime now) const;

  const Kind* kind_ = nullptr;
  ObjectKey key_;
  manifests::Selector labels_;
  manifests::FieldSelector fields_;
  bool wants_only_deleting_ = false;
  bool is_in_events_group_ = false;
  Form form_ = Form::kWhole;
  std::string row_object_;  // None, Metadata or Object.
};

}  // namespace podkeeper::coordinator
