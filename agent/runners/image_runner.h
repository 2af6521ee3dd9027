#pragma once

#include <map>

#include "agent/node/node.h"
#include "base/loop/worker.h"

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

// Answers the node's wishes for images: from the store, or else by a child that pulls. Wishes for the same pull share
// one child, which is stopped when the last of them is given up, and dies with the agent.
class ImageRunner {
 public:
  ImageRunner(EventLoop& loop, Node& node, Callback on_news)
      : loop_{loop}, node_{node}, on_news_{std::move(on_news)}, worker_{loop} {}

  void fetch(const std::string& uid, const ImageWish& wish);
  // After each step of the node.
  void follow();

 private:
  struct Asker {
    std::string uid;
    ImageWish wish;
    std::string seccomp_profile;
    bool has_a_copy = false;
  };
  struct Pull {
    pid_t child = 0;
    UniqueFd output;
    std::vector<Asker> askers;
  };

  void pull(Asker asker);
  Result<std::shared_ptr<Pull>> start(const runtime::PullRequest& request);
  void finish(const runtime::PullRequest& request, const Pull& ended);
  void fall_back(const Asker& asker, const Error& failure);
  void answer(const Asker& asker, const Result<runtime::Image>& image, const std::string& pull_failure = "");

  EventLoop& loop_;
  Node& node_;
  Callback on_news_;
  std::map<runtime::PullRequest, std::shared_ptr<Pull>> pulls_;
  Worker worker_;
};

}  // namespace podkeeper::agent
