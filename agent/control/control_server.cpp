#include "agent/control/control_server.h"

#include "agent/lifecycle/pod_status.h"
#include "base/json_fields.h"

namespace podkeeper::agent {
namespace {

// A watcher that has stopped reading is dropped before it can fill the agent's memory.
constexpr std::size_t kLargestBacklog = 16U << 20U;

}  // namespace

PodListing listing_of(const Pod& pod, const std::string& node_name, const std::string& address) {
  return {pod_document(pod, node_name, address), pod.spec.key.name, pod.file, pod.gone, pod.containers, pod.events};
}

ControlServer::ControlServer(EventLoop& loop, UniqueFd listener, Handler handler, ManifestDirectory* directory)
    : loop_{loop},
      handler_{std::move(handler)},
      directory_{directory},
      acceptor_{loop, std::move(listener), [this](UniqueFd socket) { accept(std::move(socket)); }} {}

void ControlServer::accept(UniqueFd socket) {
  const auto client = clients_.emplace(clients_.end());
  client->channel.emplace(
      loop_, std::move(socket),
      [this, client](const std::string& text) {
        const auto request = from_json<ControlRequest>(parse_json(text).value_or({}));
        client->verb = request.verb;
        if (directory_ != nullptr && !request.remove_now.empty()) directory_->remove_now(request.remove_now);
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
