// A set of places in an object, which is what a field manager owns.
#pragma once

#include <map>

#include "base/json.h"

namespace podkeeper::manifests {

// A tree whose steps are spelt as in Kubernetes' FieldsV1: f:NAME for a field, k:{"name":"c"} for the item of a list
// that has this key, and v:"x" for the member of a set. It holds no branch that leads to no member.
class FieldSet {
 public:
  using Children = std::map<std::string, FieldSet, std::less<>>;

  // The set that has only the place itself.
  static FieldSet itself();
  static Result<FieldSet> from_fields_v1(JsonView fields);
  json::value to_fields_v1() const;

  bool operator==(const FieldSet& other) const;
  bool empty() const { return !is_member_ && children_.empty(); }
  bool is_member() const { return is_member_; }
  const Children& children() const { return children_; }
  // What lies at and under a step, which may be nothing.
  const FieldSet& operator[](std::string_view step) const;

  void add(const FieldSet& other);
  void add_at(std::string_view step, FieldSet part);
  void remove(const FieldSet& other);
  FieldSet take_at(std::string_view step);
  FieldSet common_with(const FieldSet& other) const;
  // With every place that leads to a member.
  FieldSet with_parents() const;
  // Each member as Kubernetes' messages spell it: .spec.containers[name="c"].image
  std::vector<std::string> paths() const;

 private:
  static Result<FieldSet> read(JsonView fields, int depth);
  void add_paths(const std::string& prefix, std::vector<std::string>& paths) const;

  bool is_member_ = false;
  Children children_;
};

// The step to the item that has these keys, whatever their order.
std::string step_to_item(JsonView keys);
// .name or [name="c"] or [="x"]
std::string describe_step(std::string_view step);

}  // namespace podkeeper::manifests
