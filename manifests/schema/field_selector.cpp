#include "manifests/schema/field_selector.h"

#include <algorithm>

#include "base/text.h"
#include "manifests/schema/schema.h"

namespace podkeeper::manifests {
namespace {

// Takes the value up to the next comma, and that comma, off the front of `rest`.
Result<std::string> take_selected_value(std::string_view& rest) {
  std::string value;
  while (!rest.empty()) {
    char letter = rest.front();
    rest.remove_prefix(1);
    if (letter == ',') break;
    if (letter == '=') return Error{"a = in a field selector's value must be written \\="};
    if (letter == '\\') {
      if (rest.find_first_of("\\,=") != 0) return Error{"in a field selector, \\ must come before \\, a comma or ="};
      letter = rest.front();
      rest.remove_prefix(1);
    }
    value += letter;
  }
  return value;
}

const char* spelling_of_zero(std::string_view type, const std::vector<std::string>& path) {
  for (const std::string& name : path) {
    const FieldRule* rule = find_rule(type, name);
    type = rule != nullptr ? rule->type : "";
  }
  return type == "boolean" ? "false" : (type == "int32" ? "0" : "");
}

}  // namespace

Result<FieldSelector> FieldSelector::parse(std::string_view text, std::string_view type, std::string_view selectable) {
  auto names = words(selectable);
  names.insert(names.end(), {"metadata.name", "metadata.namespace"});
  FieldSelector selector;
  while (!text.empty()) {
    if (text.starts_with(',')) {
      text.remove_prefix(1);
      continue;
    }
    const std::string_view name = text.substr(0, text.find_first_of("!=,"));
    std::string_view rest = text.substr(name.size());
    const std::string_view verb = rest.substr(0, rest.starts_with("!=") || rest.starts_with("==") ? 2 : 1);
    if (!verb.ends_with('=') || std::ranges::count(names, name) == 0)
      return Error{"field selector " + quote(split(text, ',').front()) + " must compare one of " + join(names, ", ")};
    rest.remove_prefix(verb.size());
    auto value = take_selected_value(rest);
    if (!value) return value.error();
    // An event's source is a record, and is selected by one field of it.
    const auto steps = split(name == "source" ? "source.component" : name, '.');
    const std::vector<std::string> path{steps.begin(), steps.end()};
    selector.tests_.push_back({path, spelling_of_zero(type, path), std::move(*value), verb != "!="});
    text = rest;
  }
  return selector;
}

bool FieldSelector::matches(JsonView object) const {
  return std::ranges::all_of(tests_, [&](const Test& test) {
    JsonView field = object;
    for (const std::string& step : test.path) field = field[step];
    return ((field ? field.spelling() : test.when_absent) == test.value) == test.is_equal;
  });
}

}  // namespace podkeeper::manifests
