#include "manifests/values/selector.h"

#include <algorithm>

#include "base/text.h"
#include "manifests/values/names.h"

namespace podkeeper::manifests {
namespace {

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = trim(text.substr(prefix.size()));
  return true;
}

}  // namespace

Result<Selector::Requirement> Selector::parse_requirement(std::string_view text) {
  const Error malformed{"selector " + quote(text) + " must be like key, !key, key=value, key!=value or key in (a,b)"};
  Requirement requirement{.negated = skip(text, "!")};
  requirement.key = text.substr(0, text.find_first_of("!= ("));
  skip(text, requirement.key);
  if (!qualified_name_problem(requirement.key).empty()) return malformed;
  if (text.empty()) return requirement;
  if (requirement.negated) return malformed;

  requirement.negated = text.starts_with("!=") || text.starts_with("notin");
  if (skip(text, "!=") || skip(text, "==") || skip(text, "=")) {
    requirement.values.emplace_back(text);
  } else if ((skip(text, "in") || skip(text, "notin")) && skip(text, "(") && text.ends_with(')')) {
    for (const std::string_view value : split(text.substr(0, text.size() - 1), ','))
      requirement.values.emplace_back(trim(value));
  } else {
    return malformed;
  }
  for (const std::string& value : requirement.values) {
    if (!label_value_problem(value).empty()) return malformed;
  }
  return requirement;
}

Result<Selector> Selector::parse(std::string_view text) {
  Selector selector;
  while (!(text = trim(text)).empty()) {
    const auto bracket = text.find('(');
    const auto end = text.find(',', bracket < text.find(',') ? text.find(')', bracket) : 0);
    auto requirement = parse_requirement(trim(text.substr(0, end)));
    if (!requirement) return requirement.error();
    selector.requirements_.push_back(std::move(*requirement));
    text = end == std::string_view::npos ? "" : text.substr(end + 1);
  }
  return selector;
}

Selector Selector::of(JsonView selector) {
  Selector built;
  for (const auto& [key, value] : selector["matchLabels"].entries())
    built.requirements_.push_back({std::string{key}, false, {value.string()}});
  for (const JsonView expression : selector["matchExpressions"].items()) {
    const std::string_view verb = expression["operator"].text();
    built.requirements_.push_back(
        {expression["key"].string(), verb == "NotIn" || verb == "DoesNotExist", expression["values"].strings()});
  }
  return built;
}

std::string Selector::text() const {
  std::vector<std::string> parts;
  for (const auto& [key, negated, values] : requirements_) {
    if (values.empty()) {
      parts.push_back((negated ? "!" : "") + key);
    } else if (values.size() == 1) {
      parts.push_back(key + (negated ? "!=" : "=") + values.front());
    } else {
      parts.push_back(key + (negated ? " notin (" : " in (") + join(values, ",") + ")");
    }
  }
  return join(parts, ",");
}

bool Selector::matches(JsonView labels) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& requirement) {
    const JsonView label = labels[requirement.key];
    const bool found =
        label && (requirement.values.empty() || std::ranges::count(requirement.values, label.text()) > 0);
    return found != requirement.negated;
  });
}

}  // namespace podkeeper::manifests
