#include "agent/settings/host_images.h"

#include "runtime/images/reference.h"

namespace podkeeper::agent {
namespace {

runtime::ReferenceParts parse_reference(std::string_view text) {
  for (const std::string_view implied : {"index.docker.io/", "docker.io/", "library/"}) {
    if (text.starts_with(implied)) text.remove_prefix(implied.size());
  }
  return runtime::ReferenceParts::of(text);
}

}  // namespace

bool HostImages::add(std::string_view name, HostImage image) {
  const auto key = parse_reference(name);
  return images_.emplace(std::string{key.name}.append(key.digest.empty() ? key.tag : key.digest), std::move(image))
      .second;
}

const HostImage* HostImages::find(std::string_view image) const {
  if (image == "host") return nullptr;
  const auto wanted = parse_reference(image);
  const std::string_view tag = wanted.tag.empty() && wanted.digest.empty() ? ":latest" : wanted.tag;
  for (const std::string_view suffix : {wanted.digest.empty() ? tag : wanted.digest, tag, std::string_view{}}) {
    if (const auto found = images_.find(std::string{wanted.name}.append(suffix)); found != images_.end())
      return &found->second;
  }
  return nullptr;
}

}  // namespace podkeeper::agent
