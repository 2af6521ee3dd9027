#include "coordinator/model/pod.h"

#include "coordinator/model/names.h"
#include "manifests/objects/failover.h"
#include "manifests/values/ephemeral_volumes.h"

namespace podkeeper::coordinator {
namespace {

// This is far above what any node has, and low enough that a node's sum is exact and can be subtracted from.
constexpr std::int64_t kLargestRequest = std::int64_t{1} << 50U;

// The names of ConfigMaps and Secrets, wherever a pod's containers and volumes can have them.
void find_references(JsonView part, const std::string& ns, std::set<ObjectKey>& keys) {
  for (const JsonView item : part.items()) find_references(item, ns, keys);
  for (const auto& [field, child] : part.entries()) {
    if (field == "configMap" || field == "configMapRef" || field == "configMapKeyRef") {
      keys.insert({"ConfigMap", ns, child["name"].string()});
    } else if (field == "secret" || field == "secretRef" || field == "secretKeyRef") {
      keys.insert({"Secret", ns, child[child["secretName"] ? "secretName" : "name"].string()});
    } else {
      find_references(child, ns, keys);
    }
  }
}

std::set<ObjectKey> pull_secrets_of(JsonView pod, const std::string& ns) {
  std::set<ObjectKey> keys;
  for (const JsonView secret : pod["spec"]["imagePullSecrets"].items())
    keys.insert({"Secret", ns, secret["name"].string()});
  return keys;
}

}  // namespace

Resources Pod::bounded_requests() const {
  const Resources wanted = manifests::peak_resources(document, "requests");
  return wanted - (wanted - Resources{kLargestRequest, kLargestRequest, kLargestRequest});
}

OwnerReference Pod::stateful_set() const { return {manifests::stateful_set_of(document)}; }

std::optional<std::int64_t> Pod::ordinal_in(std::string_view set_name) const {
  const std::string_view name = key.name;
  if (!name.starts_with(set_name) || !name.substr(set_name.size()).starts_with('-')) return std::nullopt;
  const std::string_view digits = name.substr(set_name.size() + 1);
  const auto ordinal = parse_integer(digits);
  return ordinal >= 0 && std::to_string(*ordinal) == digits ? ordinal : std::nullopt;
}

std::vector<Container> Pod::containers() const {
  std::vector<Container> all;
  for (const JsonView container : manifests::containers_of(document)) all.push_back({container});
  return all;
}

std::string_view Pod::default_container() const {
  const std::string_view named = annotation("kubectl.kubernetes.io/default-container").text();
  return named.empty() ? Container{spec()["containers"].items().at(0)}.name : named;
}

std::vector<PodVolume> Pod::volumes() const {
  std::vector<PodVolume> all = views_of<PodVolume>(spec()["volumes"]);
  for (PodVolume& volume : all) volume.claim = manifests::claim_name_of(volume.source, key.name);
  return all;
}

std::string_view Pod::ephemeral_volume_of(const ObjectKey& claim) const {
  for (const PodVolume& volume : volumes()) {
    if (volume.claim_template && volume.claim == claim.name) return volume.name;
  }
  return "";
}

std::vector<ObjectKey> Pod::claims() const {
  std::vector<ObjectKey> keys;
  for (const PodVolume& volume : volumes()) {
    if (!volume.claim.empty() && !is_mirror()) keys.push_back({"PersistentVolumeClaim", key.ns, volume.claim});
  }
  return keys;
}

std::string account_named_in(JsonView spec) {
  for (const char* field : {"serviceAccountName", "serviceAccount"}) {
    if (!spec[field].text().empty()) return spec[field].string();
  }
  return kDefaultAccount;
}

std::set<ObjectKey> data_sources_of(JsonView pod, const std::string& ns) {
  std::set<ObjectKey> keys = pull_secrets_of(pod, ns);
  for (const char* list : {"initContainers", "containers", "volumes"}) find_references(pod["spec"][list], ns, keys);
  return keys;
}

std::set<ObjectKey> Pod::pull_secrets() const { return pull_secrets_of(document, key.ns); }

bool Pod::has_run_an_image() const {
  return std::ranges::any_of(containers(), [this](const Container& each) {
    const ContainerStatus status = status_of(each.name);
    return status.source["containerID"] && !status.is_host_program;
  });
}

void Pod::add_tags(std::set<std::string>& tags) const {
  if (!node.empty()) tags.insert("on " + node);
  if (is_finished()) return;
  for (const ObjectKey& claim : claims()) {
    tags.insert("claim " + claim.describe());
    if (!is_placed) tags.insert("awaited " + claim.describe());
  }
  if (!is_placed && !nominated_node().empty()) tags.insert("nominated " + std::string{nominated_node()});
  if (is_placed && !ports.empty()) tags.insert("ports " + node);
  if (is_placed && pod_anti_affinity().required) tags.insert("anti-affinity");
}

}  // namespace podkeeper::coordinator
