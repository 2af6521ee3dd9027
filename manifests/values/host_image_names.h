// How the setting hostImages matches a container's image. The agent decides by it what to run, and the coordinator
// who may run it.
#pragma once

#include <array>
#include <string>

namespace podkeeper::manifests {

// The one spelling of an entry's name.
std::string host_image_key(std::string_view entry);
// The keys of the entries that would serve the image, best first: by its digest, by its tag, and by its bare name.
std::array<std::string, 3> host_image_keys_for(std::string_view image);

}  // namespace podkeeper::manifests
