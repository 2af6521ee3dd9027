#pragma once

#include "base/json.h"

namespace podkeeper::manifests {

// The fieldSelector of a list or a watch: status.phase!=Failed,spec.nodeName=a
class FieldSelector {
 public:
  // `selectable` has the paths in the schema's `type` that may be tested, beside the name and the namespace.
  static Result<FieldSelector> parse(std::string_view text, std::string_view type, std::string_view selectable);

  bool empty() const { return tests_.empty(); }
  bool matches(JsonView object) const;

 private:
  struct Test {
    std::vector<std::string> path;
    std::string when_absent;
    std::string value;
    bool is_equal;
  };

  std::vector<Test> tests_;
};

}  // namespace podkeeper::manifests
