#include "manifests/values/host_image_names.h"

#include <algorithm>

namespace podkeeper::manifests {
namespace {

// The tag has its colon, and the digest its @.
struct ImageName {
  std::string name;
  std::string tag;
  std::string digest;
};

ImageName split_image_name(std::string_view text) {
  for (const std::string_view implied : {"index.docker.io/", "docker.io/", "library/"}) {
    if (text.starts_with(implied)) text.remove_prefix(implied.size());
  }
  const std::string_view tagged = text.substr(0, text.find('@'));
  // A colon before the last slash is that of a registry's port.
  const std::string_view name = tagged.substr(0, tagged.find(':', tagged.rfind('/') + 1));
  return {std::string{name}, std::string{tagged.substr(name.size())}, std::string{text.substr(tagged.size())}};
}

}  // namespace

std::string host_image_key(std::string_view entry) {
  const auto [name, tag, digest] = split_image_name(entry);
  return name + (digest.empty() ? tag : digest);
}

std::array<std::string, 3> host_image_keys_for(std::string_view image) {
  const auto [name, tag, digest] = split_image_name(image);
  const std::string tagged = name + (tag.empty() && digest.empty() ? ":latest" : tag);
  return {digest.empty() ? tagged : name + digest, tagged, name};
}

}  // namespace podkeeper::manifests
