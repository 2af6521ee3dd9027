#pragma once

#include "runtime/images/image_importer.h"

namespace podkeeper::runtime {

// Takes the images in a file of `docker save` or an OCI archive, compressed or not; "-" is standard input. They get
// the names that it has for them, or else `name`. Blocks.
Result<void> import_images(const ImageStore& store, const Path& file, const std::string& name,
                           const PullObserver& observer);

}  // namespace podkeeper::runtime
