#include "runtime/shim/console.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "runtime/protocol/wire.h"

namespace podkeeper::runtime {
namespace {

constexpr std::size_t kMostAttachedClients = 16;
constexpr std::size_t kLargestConsoleBacklog = 1U << 20U;
constexpr Duration kLongestClientStall = 5s;

}  // namespace

void Console::Client::flush() {
  for (Output& output : outputs) {
    if (output.unsent.empty()) continue;
    const ssize_t count = ::write(output.pipe.get(), output.unsent.data(), output.unsent.size());
    if (count < 0 && errno == EAGAIN) continue;
    // If the client has gone, its socket says so.
    output.unsent.erase(0, count < 0 ? std::string::npos : count);
    last_kept_up = monotonic_now();
  }
}

void Console::Client::fail(const std::string& why) { socket.send(to_wire(ExecResult{.error = why})); }

// The shim may exit next, so the pipes are made large enough for all that is left.
void Console::Client::release() {
  for (const Output& output : outputs) {
    if (output.unsent.empty()) continue;
    const int size = ::fcntl(output.pipe.get(), F_GETPIPE_SZ) + static_cast<int>(output.unsent.size());
    ::fcntl(output.pipe.get(), F_SETPIPE_SZ, size);
  }
  flush();
  if (unsent_bytes() > 0) return fail("the last of the container's output could not be passed on; it is in the log");
  socket.send(to_wire(ExecResult{.exit_code = 0}));
}

Result<UniqueFd> Console::open_input() {
  auto pipe = make_pipe();
  if (!pipe) return pipe.error();
  // Opening /dev/stdin is checked against this mode, whichever user the container has become.
  ::fchmod(pipe->reader.get(), 0644);
  ::fcntl(pipe->writer.get(), F_SETFL, O_NONBLOCK);
  input_ = std::move(pipe->writer);
  return std::move(pipe->reader);
}

void Console::set_terminal(UniqueFd master) {
  ::fcntl(master.get(), F_SETFL, O_NONBLOCK);
  slave_.reset(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  input_ = std::move(master);
}

void Console::add_client(MessageSocket socket, bool wants_input) {
  std::vector<UniqueFd> pipes = socket.take_descriptors();
  Client client{std::move(socket)};
  if (pipes.size() != 3) return client.fail("the request came without its streams");
  if (clients_.size() >= kMostAttachedClients)
    return client.fail(std::to_string(kMostAttachedClients) + " clients are attached to the container already");
  for (const UniqueFd& pipe : pipes) ::fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  if (wants_input && options_.has_input && !is_input_ending_) client.input = std::move(pipes[0]);
  client.outputs = {{{std::move(pipes[1])}, {std::move(pipes[2])}}};
  clients_.push_back(std::move(client));
}

void Console::show(Stream stream, std::string_view output) {
  for (Client& client : clients_) {
    if (client.unsent_bytes() == 0) client.last_kept_up = monotonic_now();
    client.outputs.at(static_cast<std::size_t>(stream)).unsent += output;
    client.flush();
  }
}

bool Console::holds_output() const { return !is_stopping_ && deadline(); }

std::optional<Instant> Console::deadline() const {
  std::optional<Instant> earliest;
  for (const Client& client : clients_) {
    if (client.unsent_bytes() > 0) keep_earliest(earliest, client.last_kept_up + kLongestClientStall);
  }
  return earliest;
}

void Console::advance(bool is_stopping) {
  is_stopping_ = is_stopping;
  clients_.remove_if([this](Client& client) {
    const bool had_input = static_cast<bool>(client.input);
    const bool stays = serve(client);
    if (had_input && (!stays || !client.input) && ends_with_first_client()) is_input_ending_ = true;
    return !stays;
  });
  write_input();
}

// False once the client is detached.
bool Console::serve(Client& client) {
  while (const auto message = client.socket.receive()) {
    ShimRequest request;
    if (!from_wire(*message, request) || !request.window || !options_.has_terminal) continue;
    const winsize size{request.window->rows, request.window->columns, 0, 0};
    ::ioctl(input_.get(), TIOCSWINSZ, &size);
  }
  if (client.socket.closed()) {
    while (typed_.size() < kLargestConsoleBacklog && read_input(client)) {
    }
    return false;
  }
  client.flush();
  if (client.unsent_bytes() > kLargestConsoleBacklog ||
      (client.unsent_bytes() > 0 && monotonic_now() >= client.last_kept_up + kLongestClientStall)) {
    client.fail("detached, since the container's output was not being read; all of it is in the log");
    return false;
  }
  if (!client.input || !typed_.empty()) return true;
  read_input(client);
  // As in Kubernetes, the end of a client's input detaches it, unless it is also the end of the container's.
  if (client.input || ends_with_first_client()) return true;
  client.release();
  return false;
}

// False if there is nothing to read now.
bool Console::read_input(Client& client) {
  std::array<char, 16384> buffer;
  const ssize_t count = client.input ? ::read(client.input.get(), buffer.data(), buffer.size()) : 0;
  if (count > 0) typed_.append(buffer.data(), count);
  if (count == 0 || (count < 0 && errno != EAGAIN)) client.input.reset();
  return count > 0;
}

// What a container that has closed its input cannot take is dropped.
void Console::write_input() {
  if (!typed_.empty()) {
    const ssize_t count = ::write(input_.get(), typed_.data(), typed_.size());
    if (count >= 0 || errno != EAGAIN) typed_.erase(0, count < 0 ? std::string::npos : count);
  }
  if (typed_.empty() && is_input_ending_) input_.reset();
}

void Console::add_poll_entries(std::vector<pollfd>& entries) const {
  if (!typed_.empty()) entries.push_back({input_.get(), POLLOUT, 0});
  for (const Client& client : clients_) {
    entries.push_back({client.socket.fd(), POLLIN, 0});
    if (typed_.empty()) entries.push_back({client.input.get(), POLLIN, 0});
    for (const Client::Output& output : client.outputs) {
      if (!output.unsent.empty()) entries.push_back({output.pipe.get(), POLLOUT, 0});
    }
  }
}

void Console::release_clients() {
  for (Client& client : std::exchange(clients_, {})) client.release();
}

}  // namespace podkeeper::runtime
