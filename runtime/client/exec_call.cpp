#include "runtime/client/exec_call.h"

#include "base/os/unix_socket.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {

Result<std::unique_ptr<ExecCall>> ExecCall::start(EventLoop& loop, const Path& shim_socket, const ExecRequest& request,
                                                  const std::vector<int>& streams, const Done& done) {
  auto socket = connect_unix(shim_socket);
  if (!socket) return socket.error();
  auto call = std::make_unique<ExecCall>();
  const auto finish = [call = call.get(), done](const std::string& message) {
    call->channel_.reset();
    ExecResult result;
    if (!from_wire(message, result)) result.error = "the shim's reply is not readable";
    done(result);
  };
  // If the shim closes without a result, it has died and so has the container, which is what an empty result means.
  call->channel_.emplace(loop, std::move(*socket), finish, [finish] { finish(""); });
  call->channel_->send(to_wire(ShimRequest{.exec = request}), streams);
  return call;
}

void ExecCall::note_resize() {
  if (channel_) channel_->send(to_wire(ShimRequest{.resized = true}));
}

}  // namespace podkeeper::runtime
