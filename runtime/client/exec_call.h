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
  // Attaches to the container's main process instead, and destruction only detaches. `streams` are three pipes.
  static Result<std::unique_ptr<ExecCall>> attach(EventLoop& loop, const Path& shim_socket,
                                                  const ConsoleRequest& request, const std::vector<int>& streams,
                                                  const Done& done);
  // After start(), the caller has resized the terminal itself; after attach(), the shim does.
  void note_resize(WindowSize size = {});

 private:
  static Result<std::unique_ptr<ExecCall>> open(EventLoop& loop, const Path& shim_socket, const ShimRequest& request,
                                                const std::vector<int>& streams, const Done& done);

  std::optional<Channel> channel_;
};

}  // namespace podkeeper::runtime
