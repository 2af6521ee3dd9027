#include "manifests/schema/field.h"

#include "manifests/yaml/secrecy.h"

namespace podkeeper::manifests {
namespace {

// Of each severity, so that no number of warnings can crowd out an error.
constexpr std::ptrdiff_t kMostFindings = 100;

bool is_within(std::string_view path, std::string_view outer) {
  return !outer.empty() && path.starts_with(outer) &&
         (path.size() == outer.size() || path[outer.size()] == '.' || path[outer.size()] == '[');
}

// The kind may be what is misspelt or missing.
bool may_be_secret(JsonView document) {
  const std::string kind = lower_case(document["kind"].text());
  return kind.find("secret") != std::string::npos || document["stringData"] ||
         (document["data"] && kind != "configmap");
}

}  // namespace

Field::Field(JsonView root, const SourceMap& source, Diagnostics& diagnostics)
    : JsonView{root}, source_{&source}, diagnostics_{&diagnostics}, is_secret_{may_be_secret(root)} {}

Field Field::child(JsonView value, Step step) const {
  Field field = *this;
  static_cast<JsonView&>(field) = value;
  step.parent = step_;
  field.step_ = std::make_shared<const Step>(std::move(step));
  return field;
}

Field Field::operator[](std::string_view key) const {
  return child(JsonView::operator[](key), {.key = std::string{key}});
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  for (const JsonView item : JsonView::items()) fields.push_back(child(item, {.index = fields.size()}));
  return fields;
}

std::vector<Field> Field::children() const {
  const auto all = entries();
  std::vector<Field> fields;
  fields.reserve(all.size());
  for (const auto& [key, value] : all) fields.push_back(child(value, {.key = std::string{key}, .is_bare = !value}));
  return fields;
}

std::string_view Field::key() const { return step_ ? std::string_view{step_->key} : std::string_view{}; }

std::vector<const Field::Step*> Field::steps() const {
  std::vector<const Step*> found;
  for (const Step* step = step_.get(); step != nullptr; step = step->parent.get()) found.push_back(step);
  std::ranges::reverse(found);
  return found;
}

std::string Field::shown_key(const Step& step) const {
  constexpr std::size_t kLongestKey = 320;
  constexpr std::size_t kLongestSecretKey = 64;
  if (is_secret_ && (step.is_bare || !is_plain_key(step.key) || step.key.size() > kLongestSecretKey)) return "(hidden)";
  return without_join_tokens(key_without_value(step.key)).substr(0, kLongestKey);
}

std::string Field::quoted(std::string_view text) const {
  if (is_secret_) return text == key() ? "this key" : "this value";
  return quote(without_join_tokens(text == key() ? key_without_value(text) : without_next_line(text)));
}

std::string Field::path() const {
  std::string text;
  for (const Step* step : steps())
    text += step->index ? "[" + std::to_string(*step->index) + "]" : (text.empty() ? "" : ".") + shown_key(*step);
  return text;
}

int Field::line() const {
  const SourceMap* place = source_;
  for (const Step* step : steps()) {
    const auto& children = place->children;
    if (step->index) {
      if (*step->index >= children.size()) break;
      place = &children[*step->index];
    } else {
      const auto found = std::ranges::find(children.rbegin(), children.rend(), step->key, &SourceMap::key);
      if (found == children.rend()) break;
      place = &*found;
    }
  }
  return place->line;
}

void Field::report(Severity severity, std::string message) const {
  if (std::ranges::count(*diagnostics_, severity, &Diagnostic::severity) >= kMostFindings) return;
  std::string place = path();
  for (const Diagnostic& earlier : *diagnostics_) {
    if (earlier.severity == Severity::kError && is_within(place, earlier.field)) return;
  }
  diagnostics_->push_back({severity, line(), std::move(place),
                           has_join_token(message) ? without_join_tokens(message) : std::move(message)});
}

void Field::check(std::string_view text, std::string_view problem) const {
  if (!problem.empty()) error(quoted(text) + " " + std::string{problem});
}

void Field::require() const {
  if (!*this || (value().is_string() && text().empty())) error("is required");
}

void Field::require_range(std::int64_t lowest, std::int64_t highest) const {
  const auto number = integer();
  if (!number || (*number >= lowest && *number <= highest)) return;
  const bool unbounded = highest == INT64_MAX;
  error((is_secret_ ? "" : std::to_string(*number) + " ") + "must be " +
        (unbounded ? "at least " + std::to_string(lowest)
                   : "between " + std::to_string(lowest) + " and " + std::to_string(highest)));
}

}  // namespace podkeeper::manifests
