#pragma once

#include "runtime/images/image_importer.h"
#include "runtime/images/reference.h"

namespace podkeeper::runtime {

// Asks a registry for the digest that a name stands for, by HEAD. Docker Hub counts a GET of the manifest as a pull,
// and skopeo has no other way to ask, so this runs curl. `login` is "user:password", or empty for the host's own. It
// fails if the registry says that it has had too many requests. After any other failure the digest is empty: skopeo
// knows more ways to reach a registry, and has the better errors.
Result<std::string> ask_for_digest(const ImageImporter& importer, const ImageReference& reference,
                                   const std::string& login, bool is_insecure);

}  // namespace podkeeper::runtime
