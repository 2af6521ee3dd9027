#pragma once

#include <string>
#include <vector>

namespace podkeeper::cli {

// The firewall chains that drop forwarded packets by default, with no exception for our devices, each as in "the chain
// FORWARD of the table ip filter". Needs root.
std::vector<std::string> chains_that_drop_forwarding();

}  // namespace podkeeper::cli
