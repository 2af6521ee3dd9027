#pragma once

#include <map>
#include <set>

#include "manifests/objects/manifest_file.h"

namespace podkeeper::agent {

// The content of a ConfigMap or a Secret, decoded.
struct ConfigData {
  std::map<std::string, std::string> values;
  std::set<std::string> binary_keys;  // These can be files, but not variables.
};

// What a pod can name: ConfigMaps and Secrets, and for an assigned pod also claims and volumes.
class ConfigStore {
 public:
  // A null document removes it.
  void set(const manifests::ObjectKey& key, JsonView document);

  // Null if it is missing and optional.
  Result<const ConfigData*> find(const manifests::ObjectKey& key, bool optional) const;
  // The PersistentVolume that the claim is bound to. `owner` is a uid that must own the claim, or is empty.
  Result<JsonView> find_volume(const std::string& ns, const std::string& claim, std::string_view owner) const;

 private:
  std::map<manifests::ObjectKey, ConfigData> objects_;
  std::map<manifests::ObjectKey, json::value> storage_;
};

// "couldn't find key K in ConfigMap default/app"
Error missing_key(const manifests::ObjectKey& object, const ConfigData& data, std::string_view key);

}  // namespace podkeeper::agent
