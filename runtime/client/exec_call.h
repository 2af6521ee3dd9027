#pragma once

#include "base/loop/channel.h"
#include "base/os/files.h"
#include "runtime/protocol/shim_protocol.h"

namespace podkeeper::runtime {

// A command that a shim runs in one of its containers. Destruction kills it; that is also how to time it out.
class ExecCall {
 public:
  using Done = std::function<void(const ExecResult&)>;

  // `streams` are none or three. `done` may destroy the call.
  static Result<std::unique_ptr<ExecCall>> start(EventLoop& loop, const Path& shim_socket, const ExecRequest& request,
                                                 const std::vector<int>& streams, const Done& done);
  void note_resize();

 private:
  std::optional<Channel> channel_;
};

}  // namespace podkeeper::runtime
