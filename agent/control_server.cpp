#include "agent/control_server.h"

#include <poll.h>

#include "agent/pod_status.h"
#include "base/json_fields.h"
#include "base/unix_socket.h"

namespace podkeeper::agent {
namespace {

// A watcher that has stopped reading is dropped before it can fill the agent's memory.
constexpr std::size_t kLargestBacklog = 16U << 20U;

}  // namespace

PodListing listing_of(const Pod& pod, const std::string& node_name) {
  return {pod_document(pod, node_name), pod.spec.key.name, pod.file, pod.gone, pod.containers, pod.events};
}

ControlServer::ControlServer(EventLoop& loop, UniqueFd listener, Handler handler)
    : loop_{loop},
      listener_{std::move(listener)},
      handler_{std::move(handler)},
      watch_{loop, listener_.get(), POLLIN, [this] { accept(); }},
      resume_{loop, [this] { watch_.set_events(POLLIN); }} {}

void ControlServer::accept() {
  UniqueFd socket = accept_connection(listener_.get());
  if (!socket) {
    if (errno == EAGAIN) return;
    // Out of descriptors: the client stays queued, and would keep the loop spinning.
    watch_.set_events(0);
    return resume_.set(monotonic_now() + 1s);
  }
  const auto client = clients_.emplace(clients_.end());
  client->channel.emplace(
      loop_, std::move(socket),
      [this, client](const std::string& request) {
        client->verb = from_json<Verb>(JsonView{parse_json(request).value_or({})}["verb"]);
        if (const auto reply = handler_(client->verb)) client->channel.value().send(to_text(to_json(*reply)));
      },
      [this, client] { clients_.erase(client); });
}

bool ControlServer::has_clients(Verb verb) const { return std::ranges::count(clients_, verb, &Client::verb) > 0; }

void ControlServer::broadcast(Verb verb, const Reply& reply) {
  const std::string text = to_text(to_json(reply));
  clients_.remove_if(
      [&](Client& client) { return client.verb == verb && client.channel.value().unsent_bytes() > kLargestBacklog; });
  for (Client& client : clients_) {
    if (client.verb == verb) client.channel.value().send(text);
  }
}

}  // namespace podkeeper::agent
