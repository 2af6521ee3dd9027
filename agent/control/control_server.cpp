#include "agent/control/control_server.h"

#include <ranges>

#include "agent/lifecycle/pod_status.h"
#include "base/json_fields.h"

namespace podkeeper::agent {
namespace {

// A watcher that has stopped reading is dropped before it can fill the agent's memory.
constexpr std::size_t kLargestBacklog = 16U << 20U;
// Between batches the loop serves its other work, so that a long list delays no deadline.
constexpr std::size_t kPodsInBatch = 64;

}  // namespace

PodListing listing_of(const Pod& pod, const std::string& node_name, const std::string& address) {
  const PodRecord& record = pod.record();
  return {pod_document(pod, node_name, address),
          pod.spec.key.name,
          record.file,
          record.gone,
          record.containers,
          record.events,
          record.cgroups};
}

ControlServer::ControlServer(EventLoop& loop, UniqueFd listener, Handler handler, const Node& node)
    : loop_{loop},
      handler_{std::move(handler)},
      node_{node},
      acceptor_{loop, std::move(listener), [this](UniqueFd socket) { accept(std::move(socket)); }} {}

void ControlServer::accept(UniqueFd socket) {
  const auto client = clients_.emplace(clients_.end());
  client->channel.emplace(
      loop_, std::move(socket),
      [this, client](const std::string& text) {
        answer(*client, from_json<ControlRequest>(parse_json(text).value_or({})));
      },
      [this, client] { clients_.erase(client); });
}

void ControlServer::answer(Client& client, const ControlRequest& request) {
  client.verb = request.verb;
  const auto reply = handler_(request);
  if (!reply) return;
  json::value encoded = to_json(*reply);
  if (client.verb != Verb::kPods && client.verb != Verb::kWatchPods)
    return client.channel.value().send(to_text(encoded));

  const Resources allocatable = node_.facts().allocatable();
  encoded.as_object()["allocatable"] = {{"cpu", std::to_string(allocatable.cpu) + "m"},
                                        {"memory", std::to_string(allocatable.memory)}};
  encoded.as_object().erase("pods");
  client.reply = to_text(encoded);
  client.reply.back() = ',';
  client.reply += R"("pods":[)";
  client.unlisted.clear();
  for (const auto& [uid, pod] : node_.pods() | std::views::reverse) client.unlisted.push_back(uid);
  client.next_batch.emplace(loop_, [this, &client] { list_batch(client); });
  list_batch(client);
}

void ControlServer::list_batch(Client& client) const {
  for (std::size_t count = 0; count < kPodsInBatch && !client.unlisted.empty(); ++count, client.unlisted.pop_back()) {
    if (!node_.pods().contains(client.unlisted.back())) continue;
    const Pod& pod = node_.pods().at(client.unlisted.back());
    if (client.reply.back() != '[') client.reply += ',';
    client.reply += to_text(to_json(listing_of(pod, node_.facts().name, node_.facts().address)));
  }
  if (!client.unlisted.empty()) return client.next_batch.value().set(Instant{});
  client.channel.value().send(std::exchange(client.reply, {}) + "]}");
  for (const std::string& text : std::exchange(client.later_broadcasts, {})) client.channel.value().send(text);
}

bool ControlServer::has_clients(Verb verb) const { return std::ranges::count(clients_, verb, &Client::verb) > 0; }

void ControlServer::broadcast(Verb verb, const Reply& reply) {
  const std::string text = to_text(to_json(reply));
  const std::string uid = reply.pods.empty() ? "" : JsonView{reply.pods.front().document}["metadata"]["uid"].string();
  clients_.remove_if(
      [&](Client& client) { return client.verb == verb && client.channel.value().unsent_bytes() > kLargestBacklog; });
  for (Client& client : clients_) {
    // A pod that is yet to be listed will be listed as it is then, and an older state must not follow that.
    if (client.verb != verb || std::ranges::binary_search(client.unlisted, uid, std::greater{})) continue;
    client.unlisted.empty() ? client.channel.value().send(text) : client.later_broadcasts.push_back(text);
  }
}

}  // namespace podkeeper::agent
