#pragma once

#include "tests/support/network_lab.h"

namespace podkeeper::testing {

// What a stranger sees on the link to one node.
class Capture {
 public:
  explicit Capture(const std::string& node)
      : tcpdump_{{"nsenter", "--net=/run/netns/outside", "tcpdump", "-Z", "root", "--immediate-mode", "-U", "-i",
                  "port" + node, "-w", folder_ / "link"}},
        node_{node} {
    await("tcpdump", [this] { return tcpdump_.err().find("listening on") != std::string::npos; });
  }

  // All that has crossed until now.
  std::string bytes() {
    const std::string marker = "marker-" + std::to_string(++markers_);
    std::string seen;
    await("the capture to catch up", [&] {
      shell(on_host(node_) + "bash -c 'echo " + marker + " >/dev/udp/10.0.0.9/9'");
      seen = must(read_file(folder_ / "link"));
      return seen.find(marker) != std::string::npos;
    });
    return seen;
  }
  bool holds(const std::string& text) { return bytes().find(text) != std::string::npos; }

 private:
  TempDir folder_;
  Process tcpdump_;
  std::string node_;
  int markers_ = 0;
};

}  // namespace podkeeper::testing
