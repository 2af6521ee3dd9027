// A set's history of templates, as ControllerRevisions.
#pragma once

#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {

struct Revision {
  std::string name;
  PodTemplate pod_template;
};

// Returns the revision with the set's template, which the plan makes or renumbers to be the latest. Beyond the set's
// revisionHistoryLimit, the plan deletes the oldest of those that are not `in_use`.
Revision keep_revisions(const PodSet& set, ListOf<ControllerRevision> history, const std::set<std::string_view>& in_use,
                        const Cluster& cluster, Plan& plan);

}  // namespace podkeeper::coordinator
