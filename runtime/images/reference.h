#pragma once

#include "base/result.h"

namespace podkeeper::runtime {

// The name of an image as it is written, unchecked.
struct ReferenceParts {
  std::string_view name;
  std::string_view tag;     // With its colon,
  std::string_view digest;  // and with its at sign.

  static ReferenceParts of(std::string_view text);
};

// The name of an image, with all that may be left out of it filled in.
struct ImageReference {
  std::string registry;
  std::string path;
  std::string version;  // ":tag" or "@sha256:…". A digest overrides a tag.

  static Result<ImageReference> parse(std::string_view text);

  std::string repository() const { return registry + "/" + path; }
  std::string text() const { return repository() + version; }
  bool is_pinned() const { return version.starts_with('@'); }
};

// Without Docker Hub's part, as people write it.
std::string_view familiar_name(std::string_view name);
// A host name or an address, with or without a port.
bool is_registry_name(std::string_view text);
// The digits of "sha256:…"; empty if it is no such digest.
std::string_view digits_of_digest(std::string_view digest);

}  // namespace podkeeper::runtime
