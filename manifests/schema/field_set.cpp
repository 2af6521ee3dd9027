#include "manifests/schema/field_set.h"

#include <algorithm>

#include "base/text.h"

namespace podkeeper::manifests {
namespace {

// No field of the schema lies half as deep.
constexpr int kDeepestFieldSet = 32;

// Two spellings of one step must be one key. The errors quote nothing, since the object may be a Secret.
Result<std::string> canonical_step(std::string_view step) {
  if (step.starts_with("f:")) return std::string{step};
  if (!step.starts_with("k:") && !step.starts_with("v:")) return Error{"a key must be . or start with f:, k: or v:"};
  const auto value = parse_json(step.substr(2));
  const auto is_plain = [](const json::value& part) { return part.is_string() || part.is_int64() || part.is_bool(); };
  if (step.starts_with("v:")) {
    if (!value || !is_plain(*value)) return Error{"text or a whole number must follow v:, as JSON"};
    return "v:" + to_text(*value);
  }
  if (!value || !value->is_object() ||
      !std::ranges::all_of(value->get_object(), [&](const auto& key) { return is_plain(key.value()); }))
    return Error{"a JSON object of texts and whole numbers must follow k:"};
  return step_to_item(*value);
}

}  // namespace

std::string step_to_item(JsonView keys) {
  auto entries = keys.entries();
  std::ranges::sort(entries, {}, [](const auto& entry) { return entry.first; });
  json::object sorted;
  for (const auto& [name, value] : entries) sorted[name] = value.value();
  return "k:" + to_text(sorted);
}

std::string describe_step(std::string_view step) {
  const std::string rest{step.substr(2)};
  if (step.starts_with("f:")) return "." + rest;
  if (step.starts_with("v:")) return "[=" + rest + "]";
  const json::value keys = parse_json(rest).value_or({});
  std::vector<std::string> parts;
  for (const auto& [name, value] : JsonView{keys}.entries())
    parts.push_back(std::string{name} + "=" + to_text(value.value()));
  return "[" + join(parts, ",") + "]";
}

FieldSet FieldSet::itself() {
  FieldSet set;
  set.is_member_ = true;
  return set;
}

Result<FieldSet> FieldSet::from_fields_v1(JsonView fields) {
  auto set = fields ? read(fields, 0) : FieldSet{};
  // The object as a whole is nobody's.
  if (set) set->is_member_ = false;
  return set;
}

Result<FieldSet> FieldSet::read(JsonView fields, int depth) {
  if (!fields.value().is_object()) return Error{"each value must be a map"};
  if (depth > kDeepestFieldSet) return Error{"it is nested deeper than the limit of 32"};
  FieldSet set;
  set.is_member_ = fields.value().get_object().empty() || fields.value().get_object().contains(".");
  for (const auto& [key, value] : fields.entries()) {
    if (key == ".") continue;
    const auto step = canonical_step(key);
    auto child = step ? read(value, depth + 1) : step.error();
    if (!child) return child;
    set.add_at(*step, std::move(*child));
  }
  return set;
}

json::value FieldSet::to_fields_v1() const {
  json::object fields;
  if (is_member_ && !children_.empty()) fields["."].emplace_object();
  for (const auto& [step, child] : children_) fields[step] = child.to_fields_v1();
  return fields;
}

bool FieldSet::operator==(const FieldSet& other) const {
  return is_member_ == other.is_member_ && children_ == other.children_;
}

const FieldSet& FieldSet::operator[](std::string_view step) const {
  static const FieldSet kNothing;
  const auto found = children_.find(step);
  return found == children_.end() ? kNothing : found->second;
}

void FieldSet::add(const FieldSet& other) {
  is_member_ = is_member_ || other.is_member_;
  for (const auto& [step, child] : other.children_) children_[step].add(child);
}

void FieldSet::add_at(std::string_view step, FieldSet part) {
  if (part.empty()) return;
  FieldSet& child = children_[std::string{step}];
  child.empty() ? void(child = std::move(part)) : child.add(part);
}

void FieldSet::remove(const FieldSet& other) {
  is_member_ = is_member_ && !other.is_member_;
  for (auto child = children_.begin(); child != children_.end();) {
    if (const FieldSet& part = other[child->first]; !part.empty()) child->second.remove(part);
    child = child->second.empty() ? children_.erase(child) : std::next(child);
  }
}

FieldSet FieldSet::take_at(std::string_view step) {
  const auto found = children_.find(step);
  return found == children_.end() ? FieldSet{} : std::move(children_.extract(found).mapped());
}

FieldSet FieldSet::common_with(const FieldSet& other) const {
  FieldSet common;
  common.is_member_ = is_member_ && other.is_member_;
  for (const auto& [step, child] : children_) {
    if (const FieldSet& part = other[step]; !part.empty()) common.add_at(step, child.common_with(part));
  }
  return common;
}

FieldSet FieldSet::with_parents() const {
  FieldSet whole;
  whole.is_member_ = !empty();
  for (const auto& [step, child] : children_) whole.add_at(step, child.with_parents());
  return whole;
}

std::vector<std::string> FieldSet::paths() const {
  std::vector<std::string> found;
  add_paths("", found);
  return found;
}

void FieldSet::add_paths(const std::string& prefix, std::vector<std::string>& paths) const {
  for (const auto& [step, child] : children_) {
    if (child.is_member_) paths.push_back(prefix + describe_step(step));
  }
  for (const auto& [step, child] : children_) child.add_paths(prefix + describe_step(step), paths);
}

}  // namespace podkeeper::manifests
