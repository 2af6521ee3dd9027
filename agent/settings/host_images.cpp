#include "agent/settings/host_images.h"

#include <ranges>

#include "base/text.h"
#include "manifests/values/host_image_names.h"

namespace podkeeper::agent {

bool HostImages::add(std::string_view name, HostImage image) {
  return images_.emplace(manifests::host_image_key(name), std::move(image)).second;
}

const HostImage* HostImages::find(std::string_view image) const {
  if (image == "host") return nullptr;
  for (const std::string& key : manifests::host_image_keys_for(image)) {
    if (const auto found = images_.find(key); found != images_.end()) return &found->second;
  }
  return nullptr;
}

std::vector<std::string> HostImages::keys() const {
  const auto names = std::views::keys(images_);
  return {names.begin(), names.end()};
}

}  // namespace podkeeper::agent
