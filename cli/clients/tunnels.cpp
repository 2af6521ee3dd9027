#include "cli/clients/tunnels.h"

namespace podkeeper::cli {

void Tunnels::add(Id id, UniqueFd socket) {
  Tunnel& tunnel = tunnels_[id];
  const auto on_data = [this, id, &tunnel](std::string_view data) {
    if (tunnel.is_finishing || handlers_.on_data(id, data)) return;
    tunnel.connection->pause_reading(true);
    paused_.insert(id);
  };
  const auto on_drained = [this, id] {
    drop_if_done(id);
    handlers_.on_change();
  };
  const auto on_input_ended = [this, id, &tunnel, on_drained] {
    tunnel.has_input_ended = true;
    if (!tunnel.is_finishing) handlers_.on_input_ended(id);
    on_drained();
  };
  api::Connection& connection = tunnel.connection.emplace(loop_, std::move(socket));
  connection.handle({on_data, [this, id](const Error&) { break_off(id, ""); }, on_drained, on_input_ended});
  connection.send(std::exchange(tunnel.early, {}));
  if (tunnel.has_output_ended) connection.end_output();
}

void Tunnels::dial(Id id, int port) {
  // IPv4 comes again last, so that its error is the one shown: a pod may have no IPv6 at all.
  const api::Address loopback{.host = "127.0.0.1", .port = port, .ips = {"127.0.0.1", "::1", "127.0.0.1"}};
  tunnels_[id].dialer.emplace(loop_, loopback, [this, id](Result<UniqueFd> socket) {
    if (!socket) return break_off(id, "in the pod, " + socket.error().message);
    tunnels_.at(id).dialer.reset();
    add(id, std::move(*socket));
    drop_if_done(id);
    handlers_.on_change();
  });
}

void Tunnels::break_off(Id id, const std::string& message) {
  const bool is_wanted = !tunnels_.at(id).is_finishing;
  drop(id);
  if (is_wanted) handlers_.on_broken(id, message);
  handlers_.on_change();
}

void Tunnels::drop_if_done(Id id) {
  const auto found = tunnels_.find(id);
  if (found == tunnels_.end()) return;
  const Tunnel& tunnel = found->second;
  if (tunnel.unsent_bytes() == 0 && (tunnel.is_finishing || (tunnel.has_input_ended && tunnel.has_output_ended)))
    tunnels_.erase(found);
}

void Tunnels::write(Id id, std::string_view data) {
  const auto found = tunnels_.find(id);
  if (found == tunnels_.end() || found->second.has_output_ended || found->second.is_finishing) return;
  Tunnel& tunnel = found->second;
  tunnel.connection ? tunnel.connection->send(data) : void(tunnel.early += data);
}

void Tunnels::end_output(Id id) {
  const auto found = tunnels_.find(id);
  if (found == tunnels_.end()) return;
  found->second.has_output_ended = true;
  if (found->second.connection) found->second.connection->end_output();
  drop_if_done(id);
}

void Tunnels::finish(Id id) {
  const auto found = tunnels_.find(id);
  if (found == tunnels_.end()) return;
  found->second.is_finishing = true;
  // Its peer may read only when it has written.
  if (found->second.connection) found->second.connection->pause_reading(false);
  drop_if_done(id);
}

void Tunnels::finish_all() {
  for (auto next = tunnels_.begin(); next != tunnels_.end();) finish((next++)->first);
}

void Tunnels::resume() {
  for (const Id id : std::exchange(paused_, {})) {
    const auto found = tunnels_.find(id);
    if (found != tunnels_.end() && found->second.connection) found->second.connection->pause_reading(false);
  }
}

bool Tunnels::has_open_input() const {
  return std::ranges::any_of(tunnels_, [](const auto& entry) { return !entry.second.has_input_ended; });
}

bool Tunnels::is_full() const {
  constexpr std::size_t kLargestBacklog = 4U << 20U;
  std::size_t backlog = 0;
  for (const auto& [id, tunnel] : tunnels_) backlog += tunnel.unsent_bytes();
  return backlog >= kLargestBacklog;
}

}  // namespace podkeeper::cli
