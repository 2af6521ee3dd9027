#pragma once

#include "runtime/images/image_importer.h"

namespace podkeeper::runtime {

// Downloads the blobs of `manifest` into the importer's layout, through `skopeo experimental-image-proxy`. Unlike
// `skopeo copy`, that takes a Docker manifest which has OCI layer types. It follows the host's mirrors and logins, but
// not its signature policy, which the caller must have had checked. `flags` and `input` are for skopeo.
Result<void> download_by_proxy(const ImageImporter& importer, const std::string& image, const json::value& manifest,
                               const std::vector<std::string>& flags, const std::string& input);

}  // namespace podkeeper::runtime
