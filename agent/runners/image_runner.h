#pragma once

#include <map>

#include "agent/node/node.h"
#include "base/loop/worker.h"
#include "runtime/images/store.h"

namespace podkeeper::agent {

// What `podkeeper pull-for-agent` prints. It reads a PullRequest.
struct PullOutcome {
  std::optional<runtime::Image> image;
  std::string error;

  static void fields(auto& self, auto visit) {
    visit("image", self.image);
    visit("error", self.error);
  }
};

// Fails if the query cannot be met, whatever the registry has. Blocks.
Result<std::optional<runtime::Image>> find_stored_image(const runtime::ImageStore& store, const ImageQuery& query);

// Serves the node's requests for images: from the store, or else by a child that pulls. Requests for the same pull
// share one child, which is stopped when the last of them is given up, and dies with the agent.
class ImageRunner {
 public:
  ImageRunner(EventLoop& loop, Node& node, Callback on_change)
      : loop_{loop}, node_{node}, on_change_{std::move(on_change)}, worker_{loop} {}

  void fetch(const std::string& uid, const ImageRequest& image_request);
  // After each step of the node.
  void follow();

 private:
  struct Requester {
    std::string uid;
    ImageRequest image_request;
    std::string seccomp_profile;
    bool has_a_copy = false;
  };
  struct Pull {
    pid_t child = 0;
    UniqueFd output;
    std::vector<Requester> requesters;
  };

  void pull(Requester requester);
  Result<std::shared_ptr<Pull>> start(const runtime::PullRequest& request);
  void finish(const runtime::PullRequest& request, const Pull& ended);
  void fall_back(const Requester& requester, const Error& failure);
  void answer(const Requester& requester, const Result<runtime::Image>& image, const std::string& pull_failure = "");

  EventLoop& loop_;
  Node& node_;
  Callback on_change_;
  std::map<runtime::PullRequest, std::shared_ptr<Pull>> pulls_;
  Worker worker_;
};

}  // namespace podkeeper::agent
