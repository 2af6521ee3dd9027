#include "manifests/field.h"

namespace podkeeper::manifests {
namespace {

// Of each severity, so that no number of warnings can crowd out an error.
constexpr std::ptrdiff_t kMostFindings = 100;

bool is_within(std::string_view path, std::string_view outer) {
  return !outer.empty() && path.starts_with(outer) &&
         (path.size() == outer.size() || path[outer.size()] == '.' || path[outer.size()] == '[');
}

}  // namespace

Field Field::child(JsonView value, std::string_view key, std::optional<std::size_t> index) const {
  Field field{value, *source_, *diagnostics_};
  field.step_ = std::make_shared<const Step>(Step{step_, std::string{key}, index});
  return field;
}

Field Field::operator[](std::string_view key) const { return child(JsonView::operator[](key), key, std::nullopt); }

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  for (const JsonView item : JsonView::items()) fields.push_back(child(item, "", fields.size()));
  return fields;
}

std::vector<Field> Field::children() const {
  std::vector<Field> fields;
  for (const auto& [key, value] : entries()) fields.push_back(child(value, key, std::nullopt));
  return fields;
}

std::string_view Field::key() const { return step_ ? std::string_view{step_->key} : std::string_view{}; }

std::vector<const Field::Step*> Field::steps() const {
  std::vector<const Step*> found;
  for (const Step* step = step_.get(); step != nullptr; step = step->parent.get()) found.push_back(step);
  std::ranges::reverse(found);
  return found;
}

std::string Field::path() const {
  constexpr std::size_t kLongestKey = 320;
  std::string text;
  for (const Step* step : steps()) {
    text += step->index ? "[" + std::to_string(*step->index) + "]"
                        : (text.empty() ? "" : ".") + step->key.substr(0, kLongestKey);
  }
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
  diagnostics_->push_back({severity, line(), std::move(place), std::move(message)});
}

void Field::check(std::string_view text, std::string_view fault) const {
  if (!fault.empty()) error(quote(text) + " " + std::string{fault});
}

void Field::require() const {
  if (!*this || (value().is_string() && text().empty())) error("is required");
}

void Field::require_range(std::int64_t lowest, std::int64_t highest) const {
  const auto number = integer();
  if (!number || (*number >= lowest && *number <= highest)) return;
  const bool unbounded = highest == INT64_MAX;
  error(std::to_string(*number) + " must be " +
        (unbounded ? "at least " + std::to_string(lowest)
                   : "between " + std::to_string(lowest) + " and " + std::to_string(highest)));
}

}  // namespace podkeeper::manifests
