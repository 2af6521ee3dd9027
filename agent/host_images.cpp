#include "agent/host_images.h"

namespace podkeeper::agent {
namespace {

struct Reference {
  std::string name;
  std::string tag;     // With its colon,
  std::string digest;  // and with its at sign.
};

Reference parse_reference(std::string_view text) {
  for (const std::string_view implied : {"index.docker.io/", "docker.io/", "library/"}) {
    if (text.starts_with(implied)) text.remove_prefix(implied.size());
  }
  const std::string_view tagged = text.substr(0, text.find('@'));
  // A colon before the last slash is a registry's port.
  const std::string_view name = tagged.substr(0, tagged.find(':', tagged.rfind('/') + 1));
  return {std::string{name}, std::string{tagged.substr(name.size())}, std::string{text.substr(tagged.size())}};
}

}  // namespace

bool HostImages::add(std::string_view name, HostImage image) {
  const Reference key = parse_reference(name);
  return images_.emplace(key.name + (key.digest.empty() ? key.tag : key.digest), std::move(image)).second;
}

const HostImage* HostImages::find(std::string_view image) const {
  if (image == "host") return nullptr;
  const Reference wanted = parse_reference(image);
  const std::string tag = wanted.tag.empty() && wanted.digest.empty() ? ":latest" : wanted.tag;
  for (const std::string& suffix : {wanted.digest.empty() ? tag : wanted.digest, tag, std::string{}}) {
    if (const auto found = images_.find(wanted.name + suffix); found != images_.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace podkeeper::agent
