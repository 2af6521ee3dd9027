// Which objects a request means, and the form in which it wants them.
#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/model/cluster.h"
#include "manifests/values/selector.h"

namespace podkeeper::coordinator {

// What a path names: /apis/apps/v1/namespaces/SPACE/deployments/NAME/scale, or less.
struct Target {
  const manifests::Kind* kind = nullptr;
  ObjectKey key;
  std::string subresource;

  static ApiResult<Target> parse(std::string_view path);
};

class Filter {
 public:
  static ApiResult<Filter> parse(const Target& target, const api::Request& request);

  bool matches(const StoredObject& item) const;
  StoredObjects select(const Cluster& cluster) const;

  // An object, or a Table of its one row.
  json::value show(const json::value& document, WallTime now) const;
  json::value show_list(const StoredObjects& items, std::int64_t revision, WallTime now) const;

 private:
  struct FieldTest {
    std::string path;
    std::string value;
    bool equal;
  };

  json::value table_of(const std::vector<JsonView>& documents, const std::string& version, WallTime now) const;

  Target target_;
  manifests::Selector labels_;
  std::vector<FieldTest> fields_;
  bool wants_only_leavers_ = false;
  bool wants_table_ = false;
  bool wants_whole_rows_ = false;
};

}  // namespace podkeeper::coordinator
