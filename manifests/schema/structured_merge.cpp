#include "manifests/schema/structured_merge.h"

#include <algorithm>

#include "base/text.h"
#include "manifests/schema/schema.h"
#include "manifests/yaml/yaml_scalar.h"

namespace podkeeper::manifests {
namespace {

// How the value at one place is divided among owners. By default it is not.
struct Shape {
  std::string_view type;
  const FieldRule* rule = nullptr;

  bool is_map() const {
    return (rule == nullptr || !rule->atomic) && (value_type(type) || kubernetes_schema().contains(type));
  }
  bool is_list() const { return item_type(type) && rule != nullptr && (!rule->item_keys.empty() || rule->is_set); }
  bool divides(const json::value& value) const { return value.is_object() ? is_map() : value.is_array() && is_list(); }

  Shape of_field(std::string_view name) const {
    const FieldRule* found = find_rule(type, name);
    return found != nullptr ? Shape{found->type, found} : Shape{};
  }
  Shape of_item() const { return rule->atomic || rule->is_set ? Shape{} : Shape{*item_type(type)}; }

  std::string step_to(JsonView item) const {
    if (rule->is_set) return "v:" + to_text(item.value());
    json::object keys;
    for (const std::string_view name : split(rule->item_keys, ',')) {
      const std::string_view usual = find_rule(*item_type(type), name)->default_value;
      if (!item[name].spelling().empty() || !usual.empty())
        keys[name] = item[name].spelling().empty() ? resolve_plain_scalar(usual) : item[name].value();
    }
    return step_to_item(json::value(std::move(keys)));
  }
};

// One field of a map, or the items of a list that have one key.
struct Member {
  Shape shape;
  std::vector<const json::value*> values;
};
using Members = std::map<std::string, Member>;

Members members_of(const json::value& value, const Shape& shape) {
  Members members;
  if (!shape.divides(value)) return members;
  for (const auto& [name, child] : JsonView{value}.entries())
    members["f:" + std::string{name}] = {shape.of_field(name), {&child.value()}};
  for (const JsonView item : JsonView{value}.items()) {
    Member& member = members[shape.step_to(item)];
    member.shape = shape.of_item();
    member.values.push_back(&item.value());
  }
  return members;
}

FieldSet opinions_in(const json::value& value, const Shape& shape) {
  const bool is_whole = !shape.divides(value) || (value.is_object() && value.get_object().empty());
  FieldSet set = is_whole ? FieldSet::itself() : FieldSet{};
  for (const auto& [step, member] : members_of(value, shape)) {
    if (value.is_array()) set.add_at(step, FieldSet::itself());
    for (const json::value* child : member.values) set.add_at(step, opinions_in(*child, member.shape));
  }
  return set;
}

FieldSet everything_in(const Member& whole) {
  FieldSet set = FieldSet::itself();
  for (const json::value* value : whole.values) {
    for (const auto& [step, member] : members_of(*value, whole.shape)) set.add_at(step, everything_in(member));
  }
  return set;
}

std::string repeated_in(const json::value& value, const Shape& shape) {
  for (const auto& [step, member] : members_of(value, shape)) {
    if (member.values.size() > 1) return describe_step(step);
    if (const std::string rest = repeated_in(*member.values.front(), member.shape); !rest.empty())
      return describe_step(step) + rest;
  }
  return "";
}

FieldChanges changes_in(const Member& before, const Member& after) {
  const auto is_same = [](const json::value* left, const json::value* right) { return *left == *right; };
  if (std::ranges::equal(before.values, after.values, is_same)) return {};
  const Shape& shape = after.shape;
  if (before.values.size() > 1 || after.values.size() > 1 || !shape.divides(*before.values.front()) ||
      !shape.divides(*after.values.front()))
    return {everything_in(after)};
  FieldChanges changes;
  Members earlier = members_of(*before.values.front(), shape);
  for (const auto& [step, member] : members_of(*after.values.front(), shape)) {
    const auto old = earlier.extract(step);
    FieldChanges inner = old ? changes_in(old.mapped(), member) : FieldChanges{everything_in(member)};
    changes.set.add_at(step, std::move(inner.set));
    changes.removed.add_at(step, std::move(inner.removed));
  }
  for (const auto& [step, member] : earlier) changes.removed.add_at(step, everything_in(member));
  return changes;
}

json::value merged_value(JsonView live, JsonView wanted, const Shape& shape);

// Kubernetes' order. Each wanted item comes after the unwanted ones that lie ahead of the next item that both lists
// have.
json::array merged_items(JsonView live, JsonView wanted, const Shape& shape) {
  const Members old_members = members_of(live.value(), shape);
  const Members new_members = members_of(wanted.value(), shape);
  const auto steps_of = [&](JsonView list) {
    std::vector<std::string> steps;
    for (const JsonView item : list.items()) steps.push_back(shape.step_to(item));
    return steps;
  };
  const auto old_items = live.items();
  const std::vector<std::string> old_steps = steps_of(live);
  const std::vector<std::string> new_steps = steps_of(wanted);
  json::array items;
  std::size_t next_old = 0;
  std::size_t next_shared = 0;
  const auto keep_others_up_to = [&](std::string_view stop) {
    for (; next_old < old_steps.size() && old_steps[next_old] != stop; ++next_old) {
      if (!new_members.contains(old_steps[next_old])) items.push_back(old_items[next_old].value());
    }
  };
  for (std::size_t index = 0; const JsonView item : wanted.items()) {
    next_shared = std::max(next_shared, index);
    while (next_shared < new_steps.size() && !old_members.contains(new_steps[next_shared])) ++next_shared;
    keep_others_up_to(next_shared < new_steps.size() ? std::string_view{new_steps[next_shared]} : "");
    const std::string& step = new_steps[index++];
    const auto old = old_members.find(step);
    const bool is_pair =
        old != old_members.end() && old->second.values.size() + new_members.at(step).values.size() == 2;
    items.push_back(is_pair ? merged_value(*old->second.values.front(), item, shape.of_item()) : item.value());
  }
  keep_others_up_to("");
  return items;
}

json::value merged_value(JsonView live, JsonView wanted, const Shape& shape) {
  if (!shape.divides(live.value())) return wanted.value();
  // A null says nothing about what others have put in a map or a list.
  if (!wanted) return live.value();
  if (!shape.divides(wanted.value())) return wanted.value();
  if (wanted.value().is_array()) return merged_items(live, wanted, shape);
  json::object object = live.value().get_object();
  for (const auto& [name, value] : wanted.entries())
    object[name] = merged_value(live[name], value, shape.of_field(name));
  return object;
}

void prune(json::value& value, const FieldSet& before, const FieldSet& owned, const Shape& shape) {
  if (before.children().empty() || !shape.divides(value)) return;
  if (json::array* items = value.if_array()) {
    json::array kept;
    for (json::value& item : *items) {
      const std::string step = shape.step_to(item);
      if (before[step].is_member() && !owned[step].is_member()) continue;
      prune(item, before[step], owned[step], shape.of_item());
      kept.push_back(std::move(item));
    }
    *items = std::move(kept);
    return;
  }
  json::object kept;
  for (auto& field : value.get_object()) {
    const std::string step = "f:" + std::string{field.key()};
    const Shape inner = shape.of_field(field.key());
    if (!before[step].empty()) {
      // The defaults in a map go with it. An item that the server has put in a list, such as a finalizer, stays.
      if (owned[step].empty() && !inner.is_list()) continue;
      prune(field.value(), before[step], owned[step], inner);
      if (inner.is_list() && field.value() == json::array{} && !owned[step].is_member()) continue;
    }
    kept[field.key()] = std::move(field.value());
  }
  value = std::move(kept);
}

void drop_emptied(json::value& value, const FieldSet& removed, const FieldSet& kept, const Shape& shape) {
  if (removed.children().empty() || !shape.divides(value)) return;
  if (json::array* items = value.if_array()) {
    for (json::value& item : *items) {
      const std::string step = shape.step_to(item);
      drop_emptied(item, removed[step], kept[step], shape.of_item());
    }
    return;
  }
  for (const auto& [step, inner] : removed.children()) {
    const std::string name = step.substr(2);
    json::value* field = value.get_object().if_contains(name);
    if (field == nullptr) continue;
    if (*field == json::array{} ? shape.of_field(name).is_list()
                                : *field == json::object{} && !kept[step].is_member()) {
      value.get_object().stable_erase(name);
    } else {
      drop_emptied(*field, inner, kept[step], shape.of_field(name));
    }
  }
}

// Whether the field is one of several of which only one may be set.
bool is_alternative(std::string_view type, std::string_view field) {
  if (type == "Probe") return has_word("exec grpc httpGet tcpSocket", field);
  return has_word("EnvVar EnvVarSource LifecycleHandler Volume", type) && field != "name";
}

void drop_excluded(json::value& value, JsonView wanted, const Shape& shape) {
  if (!shape.divides(value) || !shape.divides(wanted.value())) return;
  if (json::array* items = value.if_array()) {
    const Members members = members_of(wanted.value(), shape);
    for (json::value& item : *items) {
      if (const auto member = members.find(shape.step_to(item));
          member != members.end() && member->second.values.size() == 1)
        drop_excluded(item, *member->second.values.front(), shape.of_item());
    }
    return;
  }
  const bool has_chosen = std::ranges::any_of(
      wanted.entries(), [&](const auto& entry) { return entry.second && is_alternative(shape.type, entry.first); });
  json::object kept;
  for (auto& field : value.get_object()) {
    if (has_chosen && !wanted[field.key()] && is_alternative(shape.type, field.key())) continue;
    drop_excluded(field.value(), wanted[field.key()], shape.of_field(field.key()));
    kept[field.key()] = std::move(field.value());
  }
  value = std::move(kept);
}

}  // namespace

FieldSet fields_set_by(JsonView configuration, std::string_view type) {
  return configuration.entries().empty() ? FieldSet{} : opinions_in(configuration.value(), {type});
}

std::string first_repeated_item(JsonView configuration, std::string_view type) {
  return repeated_in(configuration.value(), {type});
}

FieldChanges changes_between(JsonView before, JsonView after, std::string_view type) {
  return changes_in({{type}, {&before.value()}}, {{type}, {&after.value()}});
}

json::value skeleton_of(JsonView object, std::string_view type) {
  json::object skeleton;
  for (const auto& [name, value] : object.entries()) {
    const Shape shape = Shape{type}.of_field(name);
    if (!shape.divides(value.value())) continue;
    if (shape.is_list() && shape.rule->required) skeleton[name].emplace_array();
    // An optional record that keeps its zero is a pointer in Go, and so absent.
    if (kubernetes_schema().contains(shape.type) && (shape.rule->required || !shape.rule->proto_keeps_zero))
      skeleton[name] = skeleton_of(value, shape.type);
  }
  return skeleton;
}

json::value merge_configuration(JsonView live, JsonView configuration, std::string_view type) {
  return merged_value(live, configuration, {type});
}

void remove_unowned(json::value& object, const FieldSet& applied_before, const FieldSet& owned, std::string_view type) {
  prune(object, applied_before, owned, {type});
}

void remove_excluded(json::value& object, JsonView configuration, std::string_view type) {
  drop_excluded(object, configuration, {type});
}

void remove_emptied_maps(json::value& object, const FieldSet& removed, const FieldSet& kept, std::string_view type) {
  drop_emptied(object, removed, kept, {type});
}

}  // namespace podkeeper::manifests
