// Which objects a request means, and the form in which it wants them.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"
#include "coordinator/model/request_info.h"

namespace podkeeper::coordinator {

class Filter {
 public:
  static ApiResult<Filter> parse(const RequestInfo& target, const api::Request& request);

  bool matches(const StoredObject& object) const;
  // All that may match. It is cheap to take, and the rest of a list can then be made on another thread.
  std::vector<StoredObjectPtr> candidates(const Cluster& cluster) const { return cluster.snapshot(key_.kind, key_.ns); }
  StoredObjects select(const std::vector<StoredObjectPtr>& candidates) const;

  // An object, or a Table of its one row.
  json::value show(const json::value& document, WallTime now) const;
  // As JSON text.
  std::string show_list(const StoredObjects& objects, std::int64_t revision, WallTime now) const;

 private:
  struct FieldTest {
    std::string path;
    std::string value;
    bool equal;
  };

  json::object empty_table(const std::string& version) const;
  json::value row_of(JsonView document, WallTime now) const;

  const Kind* kind_ = nullptr;
  ObjectKey key_;
  manifests::Selector labels_;
  std::vector<FieldTest> fields_;
  bool wants_only_deleting_ = false;
  bool wants_table_ = false;
  bool wants_whole_rows_ = false;
};

}  // namespace podkeeper::coordinator
