#pragma once

#include "runtime/images/image_importer.h"
#include "runtime/images/pull_request.h"

namespace podkeeper::runtime {

// Asks the registry what the name stands for, and downloads that unless it is here. Blocks.
Result<Image> pull_image(const ImageStore& store, const PullRequest& request, const PullObserver& observer);

}  // namespace podkeeper::runtime
