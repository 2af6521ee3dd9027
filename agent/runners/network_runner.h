#pragma once

#include "agent/node/node.h"
#include "base/loop/channel.h"

namespace podkeeper::agent {

// Keeps podkeeper-network running, and up to date, for as long as the node wants its network. It is started when it is
// first needed, or else adopted, and is left running when the agent goes.
class NetworkRunner {
 public:
  NetworkRunner(EventLoop& loop, Node& node, int cgroup, Callback on_change);

  // After each step of the node.
  void follow();
  // For an agent that is to leave nothing behind.
  void dismiss();
  bool is_dismissed() const { return is_dismissed_; }
  bool is_removing() const { return is_removing_; }

 private:
  Result<void> connect();
  void send_plan();
  void take(runtime::NetworkReport report);
  void fail(const std::string& problem);
  void on_closed();
  void remove();

  EventLoop& loop_;
  Node& node_;
  int cgroup_;
  Callback on_change_;
  std::optional<Channel> channel_;
  std::string sent_plan_;  // Its hash.
  std::int64_t sent_revision_ = -1;
  std::int64_t sent_policies_ = -1;  // Their revision.
  runtime::NetworkReport report_;
  bool may_exist_;  // The program, or something that it has made.
  Instant awaits_directory_until_;
  bool is_busy_ = false;
  bool is_backing_off_ = false;  // After a failure.
  bool has_failed_ = false;
  bool is_lingering_ = false;
  bool is_removing_ = false;
  bool is_dismissed_ = false;
  Timer linger_{loop_, [this] { remove(); }};
  Timer reply_timeout_{loop_, [this] { fail("podkeeper-network does not answer"); }};
  Timer retry_{loop_, [this] {
                 is_backing_off_ = false;
                 follow();
               }};
};

}  // namespace podkeeper::agent
