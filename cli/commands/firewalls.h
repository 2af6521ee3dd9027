#pragma once

#include <string>
#include <vector>

namespace podkeeper::cli {

// Those of this host that drop forwarded packets by default and make no exception for our devices, each as in "the
// chain FORWARD of the table ip filter". It takes root to see any.
std::vector<std::string> chains_that_drop_forwarding();

}  // namespace podkeeper::cli
