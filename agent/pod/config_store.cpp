#include "agent/pod/config_store.h"

#include "base/base64.h"

namespace podkeeper::agent {

void ConfigStore::set(const manifests::ObjectKey& key, JsonView document) {
  objects_.erase(key);
  storage_.erase(key);
  if (!document) return;
  if (key.traits().on_node == manifests::OnNode::kClaim || key.traits().on_node == manifests::OnNode::kVolume) {
    storage_.emplace(key, document.value());
    return;
  }
  const bool is_secret = key.traits().is_secret;
  ConfigData& data = objects_[key];
  for (const auto& [name, value] : document[is_secret ? "data" : "binaryData"].entries()) {
    data.values[std::string{name}] = decode_base64(value.text());
    if (!is_secret) data.binary_keys.emplace(name);
  }
  for (const auto& [name, value] : document[is_secret ? "stringData" : "data"].entries())
    data.values[std::string{name}] = value.text();
}

Result<const ConfigData*> ConfigStore::find(const manifests::ObjectKey& key, bool optional) const {
  if (const auto found = objects_.find(key); found != objects_.end()) return &found->second;
  if (optional) return nullptr;
  std::vector<std::string_view> others;
  for (const auto& [other, data] : objects_) {
    if (other.kind == key.kind && other.ns == key.ns) others.push_back(other.name);
  }
  return Error{lower_case(key.kind) + " " + quote(key.name) + " not found" + suggestion(key.name, others)};
}

Result<JsonView> ConfigStore::find_volume(const std::string& ns, const std::string& claim,
                                          std::string_view owner) const {
  const auto stored = [this](const manifests::ObjectKey& key) {
    return storage_.contains(key) ? JsonView{storage_.at(key)} : JsonView{};
  };
  const JsonView claimed = stored({"PersistentVolumeClaim", ns, claim});
  const JsonView volume = stored({"PersistentVolume", "", claimed["spec"]["volumeName"].string()});
  if (!claimed) return Error{"the claim " + quote(claim) + " does not exist"};
  if (!owner.empty() && !claimed["metadata"]["ownerReferences"].item_with("uid", owner))
    return Error{"the claim " + quote(claim) + " was not made for this pod"};
  if (volume["spec"]["claimRef"]["uid"].text() != claimed["metadata"]["uid"].text())
    return Error{"the claim " + quote(claim) + " is not bound"};
  return volume;
}

Error missing_key(const manifests::ObjectKey& object, const ConfigData& data, std::string_view key) {
  std::vector<std::string_view> others;
  for (const auto& [name, value] : data.values) {
    if (name != key) others.push_back(name);
  }
  return {"couldn't find key " + printable(key) + " in " + object.describe() + suggestion(key, others)};
}

}  // namespace podkeeper::agent
