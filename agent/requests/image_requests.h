// What an image adds to the request for a container's start.
#pragma once

#include "agent/pod/actions.h"
#include "agent/requests/environment.h"

namespace podkeeper::agent {

// Without the user's group, which needs the image's files.
HostImage defaults_of(const runtime::Image& image);
// The container's own, or else the image's.
Result<std::string> stop_signal_of(const Pod& pod, std::size_t index, const runtime::Image& image);
// Turns the request for a program of the host into that for one of the image.
Result<void> put_into(const runtime::Image& image, const Pod& pod, std::size_t index, const NodeFacts& node,
                      StartRequest& request);

}  // namespace podkeeper::agent
