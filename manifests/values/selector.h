#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace podkeeper::manifests {

class Selector {
 public:
  // kubectl's -l: `app=web,tier!=db,env in (a,b),!canary`. An empty one matches everything.
  static Result<Selector> parse(std::string_view text);

  // A valid LabelSelector, with matchLabels and matchExpressions.
  static Selector of(JsonView selector);

  bool empty() const { return requirements_.empty(); }
  bool matches(JsonView labels) const;
  // As parse() reads it.
  std::string text() const;

 private:
  struct Requirement {
    std::string key;
    bool negated = false;
    std::vector<std::string> values;  // None: the key need only exist.
  };

  static Result<Requirement> parse_requirement(std::string_view text);

  std::vector<Requirement> requirements_;
};

}  // namespace podkeeper::manifests
