#include "manifests/validation/validate.h"

namespace podkeeper::manifests {

constexpr std::size_t kLargestAnnotations = 256U << 10U;

void check_annotations(const Field& annotations) {
  const std::vector<std::string_view> ours{
      "podkeeper/network",          "podkeeper/scale-down",         "podkeeper/failover-after", "podkeeper/file",
      "podkeeper/refusals",         "podkeeper/shared-volume-root", "podkeeper/volume-root",    "podkeeper/folder-made",
      "podkeeper/proven",           "podkeeper/pinned-by",          "podkeeper/parallel",       "podkeeper/withdrawn",
      "podkeeper/shared-host-paths"};
  std::size_t size = 0;
  for (const Field& annotation : annotations.children()) {
    const std::string_view key = annotation.key();
    annotation.check(key, qualified_name_problem(lower_case(key)));
    if (key.starts_with("podkeeper/") && std::ranges::count(ours, key) == 0)
      annotation.warn("is not an annotation of podkeeper" + suggestion(key, ours));
    size += key.size() + annotation.text().size();
  }
  check_choice(annotations["podkeeper/scale-down"], {"newest", "oldest"});
  check_choice(annotations["podkeeper/network"], {"host", "pod"});
  check_choice(annotations["podkeeper/shared-host-paths"], {"true", "false"});
  if (size > kLargestAnnotations) annotations.error("are larger than 256 KiB together");
}

void check_name(const Field& name, NameRule rule) {
  if (!name.text().empty()) name.check(name.text(), rule(name.text()));
}

void check_unique(const Field& name, std::set<std::string>& seen) {
  if (!name.text().empty() && !seen.insert(name.string()).second) name.error(quote(name.text()) + " is used twice");
}

void check_choice(const Field& field, std::initializer_list<std::string_view> choices) {
  if (field.text().empty() || std::ranges::count(choices, field.text()) > 0) return;
  field.error(field.quoted(field.text()) + " must be one of " + join(choices, ", ") +
              suggestion(field.text(), choices));
}

void check_at_most_one(const std::vector<Field>& given) {
  for (std::size_t index = 1; index < given.size(); ++index)
    given[index].error("cannot be given with " + std::string{given.front().key()});
}

void check_exactly_one(const Field& parent, const std::vector<std::string_view>& choices) {
  std::vector<Field> given;
  for (const std::string_view choice : choices) {
    if (parent[choice]) given.push_back(parent[choice]);
  }
  check_at_most_one(given);
  if (parent && given.empty()) parent.error("needs one of " + join(choices, ", "));
}

void check_not_negative(const Field& amount) {
  amount.require_range(0, INT64_MAX);
  if (amount.text().starts_with('-')) amount.error("must not be negative");
}

void forbid(const Field& field, const std::string& when) {
  if (field && field.value() != "") field.error("cannot be set " + when);
}

void check_labels(const Field& labels) {
  for (const Field& label : labels.children()) {
    label.check(label.key(), qualified_name_problem(label.key()));
    check_name(label, label_value_problem);
  }
}

void validate_metadata(const Field& metadata, NameRule name_rule) {
  if (const Field prefix = metadata["generateName"]; !prefix.text().empty()) {
    prefix.check(prefix.text(), name_rule(prefix.string() + (prefix.text().ends_with('-') ? "x" : "")));
  } else {
    metadata["name"].require();
  }
  check_name(metadata["name"], name_rule);
  check_name(metadata["namespace"], dns_label_problem);
  check_labels(metadata["labels"]);
  check_annotations(metadata["annotations"]);
  for (const Field& finalizer : metadata["finalizers"].items()) check_name(finalizer, qualified_name_problem);
}

}  // namespace podkeeper::manifests
