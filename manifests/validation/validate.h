// The API server's rules beyond what the schema says. Each takes a value that already fits the schema, and an absent
// value passes.
#pragma once

#include <map>
#include <set>

#include "manifests/schema/field.h"
#include "manifests/values/names.h"

namespace podkeeper::manifests {

inline constexpr std::int64_t kHighestPort = 65535;
inline constexpr std::int64_t kLowestNodePort = 30000;
inline constexpr std::int64_t kHighestNodePort = 32767;
// The label by which a Job selects its pods, unless it has a manualSelector.
inline constexpr std::string_view kJobUidLabel = "batch.kubernetes.io/controller-uid";

void check_name(const Field& name, NameRule rule);
void check_unique(const Field& name, std::set<std::string>& seen);
void check_choice(const Field& field, std::initializer_list<std::string_view> choices);
void check_at_most_one(const std::vector<Field>& given);
void check_exactly_one(const Field& parent, const std::vector<std::string_view>& choices);
// A number or a quantity.
void check_not_negative(const Field& amount);
// If the field is present, reports "cannot be set " and then `when`.
void forbid(const Field& field, const std::string& when);
void check_labels(const Field& labels);
void check_annotations(const Field& annotations);
void check_label_selector(const Field& selector);
void check_node_selector(const Field& selector);
void check_port_reference(const Field& port);
void check_resources(const Field& resources);
void check_identity(const Field& security_context);
// A variable and a file may show different fields of the pod.
void check_downward_reference(const Field& source, bool in_volume);
void validate_metadata(const Field& metadata, NameRule name_rule);

void validate_environment(const Field& container);
void validate_container(const Field& container, const Field& pod_spec);
// Returns their names.
std::set<std::string> validate_volumes(const Field& volumes);
void validate_mounts(const Field& container, const std::set<std::string>& volumes);
void validate_placement(const Field& pod_spec);
// `volumes` are those that a controller will add.
void validate_pod_spec(const Field& spec, std::set<std::string> volumes);
// Of a pod, or of a template.
void check_network(const Field& pod);
void validate_claim_spec(const Field& spec);
void check_access_modes(const Field& modes);
void check_size(const Field& size);
// Returns the size of each value by its key. A key that both have takes the plain value.
std::map<std::string, std::size_t> check_data(const Field& encoded, const Field& plain);

// `claims` are the volumes that a set adds to its template's.
void check_pod_template(const Field& pod_template, std::set<std::string> claims = {});
// The spec's selector must find the pods of its template.
void check_template_selector(const Field& spec);
// For the kinds whose pods run until they are replaced.
void check_pod_set(const Field& spec, std::set<std::string> claims = {});
void validate_job_spec(const Field& spec);
// A count of pods, or a share of them. Returns its number.
std::optional<std::int64_t> check_allowance(const Field& allowance, bool may_exceed_all);
// These return the spec. The second is for the kinds that have replicas.
json::object& complete_pod_template(json::object& owner);
json::object& complete_pod_set(json::object& set);

}  // namespace podkeeper::manifests
