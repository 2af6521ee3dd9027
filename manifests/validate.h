// The API server's rules beyond what the schema says. Each takes a conformed value.
#pragma once

#include <set>

#include "manifests/field.h"
#include "manifests/names.h"

namespace podkeeper::manifests {

// An absent name passes.
void check_name(const Field& name, NameRule rule);
void check_unique(const Field& name, std::set<std::string>& seen);
void check_labels(const Field& labels);
void validate_metadata(const Field& metadata, NameRule name_rule);

void validate_container(const Field& container, const Field& pod_spec);
void validate_pod(const Field& pod);
void validate_priority_class(const Field& priority_class);

}  // namespace podkeeper::manifests
