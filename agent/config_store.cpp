#include "agent/config_store.h"

#include <boost/beast/core/detail/base64.hpp>

namespace podkeeper::agent {
namespace {

std::string decode_base64(std::string text) {
  namespace base64 = boost::beast::detail::base64;
  std::erase_if(text, [](char character) { return character == '\r' || character == '\n'; });
  std::string bytes(text.size(), '\0');
  bytes.resize(base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

}  // namespace

void ConfigStore::set(const manifests::ObjectKey& key, JsonView document) {
  objects_.erase(key);
  if (!document) return;
  const bool is_secret = key.kind == "Secret";
  ConfigData& data = objects_[key];
  for (const auto& [name, value] : document[is_secret ? "data" : "binaryData"].entries()) {
    data.values[std::string{name}] = decode_base64(value.string());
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
    if (other.kind == key.kind && other.space == key.space) others.push_back(other.name);
  }
  return Error{lower_case(key.kind) + " " + quote(key.name) + " not found" + suggestion(key.name, others)};
}

Error missing_key(const manifests::ObjectKey& object, const ConfigData& data, std::string_view key) {
  std::vector<std::string_view> others;
  for (const auto& [name, value] : data.values) {
    if (name != key) others.push_back(name);
  }
  return {"couldn't find key " + printable(key) + " in " + object.describe() + suggestion(key, others)};
}

}  // namespace podkeeper::agent
