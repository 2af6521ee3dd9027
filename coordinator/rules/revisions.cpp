#include "coordinator/rules/revisions.h"

#include "coordinator/rules/pod_sets.h"

namespace podkeeper::coordinator {
namespace {

json::value template_in(const ControllerRevision& revision) {
  json::value pod_template = revision.pod_template.source.value();
  if (pod_template.is_object()) pod_template.get_object().erase("$patch");
  return pod_template;
}

json::value new_revision(const PodSet& set, const std::string& name, std::int64_t number) {
  const json::value metadata{{"labels", set.pod_template.metadata["labels"].value()}};
  json::value revision = dependent_of(set, ControllerRevision::kKind, name, metadata);
  if (const JsonView cause = set.annotation(kCauseAnnotation))
    annotations_in(revision)[kCauseAnnotation] = cause.value();
  revision.as_object()["revision"] = number;
  json::object& stored = object_at(object_at(object_at(revision, "data"), "spec"), "template");
  stored = set.pod_template.source.value().as_object();
  stored["$patch"] = "replace";
  return revision;
}

}  // namespace

Revision keep_revisions(const PodSet& set, ListOf<ControllerRevision> history, const std::set<std::string_view>& in_use,
                        const Cluster& cluster, Plan& plan) {
  std::ranges::sort(history, std::greater{}, &ControllerRevision::number);
  const std::int64_t next = history.empty() ? 1 : history.front()->number + 1;
  const auto same = std::ranges::find_if(history, [&](const ControllerRevision* revision) {
    return same_template(template_in(*revision), set.pod_template.source);
  });
  Revision latest{same != history.end() ? (*same)->key.name : "", set.pod_template};
  if (same == history.end()) {
    latest.name = set.key.name + "-" + template_hash(set, ControllerRevision::kKind, cluster);
    plan.create(new_revision(set, latest.name, next));
  } else if (same != history.begin()) {
    plan.patch(**same, {{"revision", next}});
  }
  std::int64_t spare = set.history_limit;
  for (const ControllerRevision* revision : history) {
    if (revision->key.name != latest.name && !in_use.contains(revision->key.name) && spare-- <= 0)
      plan.remove(*revision);
  }
  return latest;
}

}  // namespace podkeeper::coordinator
