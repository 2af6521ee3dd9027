#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::int64_t kHighestMode = 0777;

// The files of a configMap, secret or downwardAPI volume, or of one source of a projected one.
void check_files(const Field& source, std::set<std::string>* projected_paths = nullptr) {
  source["defaultMode"].require_range(0, kHighestMode);
  for (const Field& item : source["items"].items()) {
    const Field path = item["path"];
    check_name(path, inner_path_problem);
    // The volume keeps its versions under such names.
    if (path.text().starts_with("..")) path.error("must not start with '..'");
    if (projected_paths != nullptr) check_unique(path, *projected_paths);
    item["mode"].require_range(0, kHighestMode);
    if (source.key() != "downwardAPI") continue;
    check_exactly_one(item, {"fieldRef", "resourceFieldRef"});
    check_downward_reference(item, true);
  }
}

void check_projection(const Field& projected) {
  check_files(projected);
  std::set<std::string> paths;
  for (const Field& sources : projected["sources"].items()) {
    const auto given = sources.children();
    check_at_most_one(given);
    for (const Field& source : given) {
      if (source.key() == "configMap" || source.key() == "secret") source["name"].require();
      check_files(source, &paths);
      source["expirationSeconds"].require_range(600, std::int64_t{1} << 32U);
    }
  }
}

void check_source(const Field& source) {
  const std::string_view type = source.key();
  if (type == "configMap") source["name"].require();
  if (type == "secret") source["secretName"].require();
  if (type == "configMap" || type == "secret" || type == "downwardAPI") check_files(source);
  if (type == "projected") check_projection(source);
  if (type == "emptyDir") check_not_negative(source["sizeLimit"]);
  if (const Field medium = source["medium"]; !medium.text().empty() && medium.text() != "Memory") {
    medium.report(Severity::kRefusal, quote(medium.text()) + " is not supported, so the pod will not start" +
                                          suggestion(medium.text(), {"Memory"}));
  }
  if (type == "hostPath") check_name(source["path"], host_path_problem);
  if (type == "nfs" && !source["path"].text().starts_with('/')) source["path"].error("must be an absolute path");
  if (type != "ephemeral") return;
  const Field claim = source["volumeClaimTemplate"];
  check_labels(claim["metadata"]["labels"]);
  check_annotations(claim["metadata"]["annotations"]);
  validate_claim_spec(claim["spec"]);
}

}  // namespace

std::set<std::string> validate_volumes(const Field& volumes) {
  std::set<std::string> names;
  for (const Field& volume : volumes.items()) {
    check_name(volume["name"], dns_label_problem);
    check_unique(volume["name"], names);
    auto sources = volume.children();
    std::erase_if(sources, [](const Field& source) { return source.key() == "name"; });
    check_at_most_one(sources);
    for (const Field& source : sources) check_source(source);
  }
  return names;
}

void validate_mounts(const Field& container, const std::set<std::string>& volumes) {
  std::set<std::string> paths;
  for (const Field& list : {container["volumeMounts"], container["volumeDevices"]}) {
    for (const Field& mount : list.items()) {
      if (const Field name = mount["name"]; !volumes.contains(name.string())) {
        name.error("there is no volume " + quote(name.text()) +
                   suggestion(name.text(), {volumes.begin(), volumes.end()}));
      }
      check_unique(mount[mount["devicePath"] ? "devicePath" : "mountPath"], paths);
      check_name(mount["subPath"], inner_path_problem);
      check_name(mount["subPathExpr"], inner_path_problem);
      if (!mount["subPath"].text().empty()) forbid(mount["subPathExpr"], "with subPath");
      check_choice(mount["recursiveReadOnly"], {"Disabled", "IfPossible", "Enabled"});
      if (const Field propagation = mount["mountPropagation"]; propagation.text() == "Bidirectional") {
        if (!container["securityContext"]["privileged"].is_true())
          propagation.error("can be Bidirectional only in a privileged container");
        propagation.report(Severity::kRefusal, "is not supported, so the pod will not start");
      }
    }
  }
}

}  // namespace podkeeper::manifests
