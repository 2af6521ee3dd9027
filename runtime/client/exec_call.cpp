#include "runtime/client/exec_call.h"

#include "base/os/unix_socket.h"
#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {

Result<std::unique_ptr<ExecCall>> ExecCall::open(EventLoop& loop, const Path& shim_socket, const ShimRequest& request,
                                                 const std::vector<int>& streams, const Done& done) {
  auto socket = connect_unix(shim_socket);
  if (!socket) return socket.error();
  auto call = std::make_unique<ExecCall>();
  const auto finish = [call = call.get(), done, is_attach = request.console.has_value()](const std::string& message) {
    call->channel_.reset();
    ExecResult result;
    if (!from_wire(message, result)) result.error = "the shim's reply is not readable";
    if (is_attach && !message.empty() && result.error.empty() && !result.exit_code)
      result.error = "the pod was started by an earlier release of podkeeper, without attach; recreate the pod";
    done(result);
  };
  // If the shim closes without a result, it has died and so has the container, which is what an empty result means.
  call->channel_.emplace(loop, std::move(*socket), finish, [finish] { finish(""); });
  call->channel_->send(to_wire(request), streams);
  return call;
}

Result<std::unique_ptr<ExecCall>> ExecCall::start(EventLoop& loop, const Path& shim_socket, const ExecRequest& request,
                                                  const std::vector<int>& streams, const Done& done) {
  return open(loop, shim_socket, {.exec = request}, streams, done);
}

Result<std::unique_ptr<ExecCall>> ExecCall::attach(EventLoop& loop, const Path& shim_socket,
                                                   const ConsoleRequest& request, const std::vector<int>& streams,
                                                   const Done& done) {
  return open(loop, shim_socket, {.console = request}, streams, done);
}

void ExecCall::note_resize(WindowSize size) {
  if (channel_) channel_->send(to_wire(ShimRequest{.window = size, .resized = true}));
}

}  // namespace podkeeper::runtime
