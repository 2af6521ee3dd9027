#pragma once

#include "tests/process/fixture.h"
#include "tests/support/registry.h"

namespace podkeeper::testing {

// A node, and an open registry on loopback.
class ImageTest : public RunningNodeTest {
 protected:
  static constexpr const char* kSettings = "insecureRegistries: ['127.0.0.1:5000', '127.0.0.1:5001']\n";

  void prepare_for_agent() override {
    layout.emplace();
    registry.emplace();
    node->configure(kSettings);
  }

  // Returns its name, which ends in "app:TAG".
  std::string publish(const std::string& tag, const std::string& settings = "", const std::string& script = "") const {
    layout->build(tag, settings, script);
    return registry->push(layout->source(tag), "app:" + tag);
  }
  static PodBuilder pod_of(const std::string& image, const std::string& name = "app") {
    return PodBuilder{name, {"puppet", "/tmp/journal", name}}.with("image", to_text(json::value(image)));
  }
  void await_described(const std::string& pod, const std::string& part) const {
    node->await_output({"describe", "pod", pod}, part);
  }
  // Images, and drafts of them.
  std::string stored() const {
    return shell("cd " + node->state().native() + "; ls -d images/[0-9a-f]*[0-9a-f] images/drafts/* 2>&- || true");
  }

  std::optional<ImageLayout> layout;
  std::optional<Registry> registry;
};

}  // namespace podkeeper::testing
