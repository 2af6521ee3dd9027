#include "manifests/objects/manifest_file.h"

namespace podkeeper::manifests {
namespace {

// The other kinds that Kubernetes has in our kinds' API groups, so that a misspelt kind can be told from one of them.
constexpr std::string_view kKubernetesKinds =
    "Binding ComponentStatus CSIDriver CSINode CSIStorageCapacity Eviction IPAddress LeaseCandidate LimitRange List "
    "PodSecurityPolicy PodTemplate ReplicationController ResourceQuota ServiceCIDR VolumeAttachment "
    "VolumeAttributesClass";

std::string_view group_in(std::string_view api_version) {
  const auto slash = api_version.find('/');
  return slash == std::string_view::npos ? "" : api_version.substr(0, slash);
}

bool is_our_group(std::string_view api_version) {
  return std::ranges::any_of(all_kinds(), [&](const Kind& kind) {
    return kind.use != Use::kServerMade && group_in(kind.api_version) == group_in(api_version);
  });
}

// What follows a space is the next line of the file, indented too far.
std::string first_word_of(const Field& field) {
  const auto space = field.text().find_first_of(" \n");
  return std::string{field.text().substr(0, space)} + (space == std::string_view::npos ? "" : " ...");
}

}  // namespace

const Kind* identify(const Field& document) {
  const Field name = document["kind"];
  const Field version = document["apiVersion"];
  for (const Field& field : {version, name}) {
    if (!field.text().empty()) continue;
    std::vector<std::string_view> keys;
    for (const auto& [key, value] : document.entries()) keys.push_back(key);
    const auto near = field ? std::nullopt : nearest(field.key(), keys);
    if (near && *near != field.key()) {
      document[*near].error("unknown field" + suggestion(*near, {field.key()}));
    } else {
      field.error(field ? "must be text" : "is required");
    }
  }
  if (name.text().empty() || version.text().empty()) return nullptr;

  // A custom resource may share its kind's name with one of ours.
  const std::string_view group = group_in(version.text());
  const bool custom = group.find('.') != std::string_view::npos && !group.ends_with(".k8s.io");
  const Kind* kind = custom ? nullptr : find_kind(name.text());
  if (kind != nullptr && kind->use != Use::kServerMade) {
    if (kind->api_version == version.text()) return kind;
    version.error(quote(first_word_of(version)) + " does not serve " + name.string() + "; use " +
                  std::string{kind->api_version});
    return nullptr;
  }
  std::vector<std::string_view> known = words(kKubernetesKinds);
  if (kind != nullptr || !is_our_group(version.text()) || std::ranges::count(known, name.text()) > 0) {
    name.warn(printable(first_word_of(name)) + " is not supported, and is skipped" +
              (kind != nullptr && !kind->view_of.empty() ? "; write an " + std::string{kind->view_of} : ""));
    return nullptr;
  }
  for (const Kind& served : all_kinds()) known.insert(known.begin(), served.name);
  name.error("unknown kind " + quote(first_word_of(name)) + suggestion(name.text(), known));
  return nullptr;
}

}  // namespace podkeeper::manifests
