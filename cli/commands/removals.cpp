#include "cli/commands/removals.h"

#include <thread>

#include "agent/directory/directory_watch.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/pod_query.h"

namespace podkeeper::cli {
namespace {

ObjectKey key_in_file(const PodListing& pod) { return {"Pod", ObjectKey::of(pod.document).ns, pod.name}; }

// The agent notices a removed file only after kVanishDelay, and `rm FILE; podkeeper delete` is quicker.
agent::Reply ask_after_removals_show(const StateDir& state) {
  const Instant deadline = monotonic_now() + 10 * agent::kVanishDelay;
  while (true) {
    agent::Reply reply = AgentClient::ask(state, Verb::kPods, kShortTimeout).value_or({});
    const auto is_unnoticed = [&](const PodListing& pod) {
      return !pod.file.empty() && !JsonView{pod.document}["metadata"]["deletionTimestamp"] && !path_exists(pod.file) &&
             std::ranges::count(reply.node.removals, key_in_file(pod), &agent::PendingRemoval::object) == 0;
    };
    if (std::ranges::none_of(reply.pods, is_unnoticed) || monotonic_now() > deadline) return reply;
    std::this_thread::sleep_for(agent::kVanishDelay / 2);
  }
}

}  // namespace

NodeStatus local_node_status(const StateDir& state) {
  return AgentClient::ask(state, Verb::kStatus, kShortTimeout).value_or({}).node;
}

std::string removal_notes(const NodeStatus& node, const Selection& selection, const Arguments& arguments) {
  std::string lines;
  for (const agent::PendingRemoval& removal : node.removals) {
    const ObjectKey& key = removal.object;
    const bool is_named = selection.names.empty() || std::ranges::count(selection.names, key.name) > 0;
    if (!selection.kind->is_pod() && (key.kind != selection.kind->name || !is_named)) continue;
    if (!arguments.all_namespaces && !key.ns.empty() && key.ns != arguments.ns) continue;
    const std::string ns = arguments.all_namespaces && !key.ns.empty() ? " in " + printable(key.ns) : "";
    lines += "  " + title_of(key) + ns + ": " + printable(removal.explanation()) + "\n";
  }
  return lines.empty() ? ""
                       : "Pending removal (put the file back to keep it; `podkeeper delete` ends the wait):\n" + lines;
}

PendingRemovals::PendingRemovals(const Arguments& arguments)
    : arguments_{arguments}, known_{ask_after_removals_show(arguments.state)} {}

std::optional<ObjectKey> PendingRemovals::find(const ObjectKey& key) const {
  for (const agent::PendingRemoval& removal : known_.node.removals) {
    const ObjectKey& own = removal.object;
    if (key == own || (own.traits().is_pod() && key == ObjectKey{"Pod", own.ns, own.name + "-" + known_.node.name}))
      return own;
  }
  return std::nullopt;
}

std::vector<ObjectKey> PendingRemovals::selected_pods() const {
  std::vector<ObjectKey> keys;
  const auto query = PodQuery::parse(arguments_, {});
  for (const PodListing& pod : query ? query->select(known_.pods).value_or({}) : std::vector<PodListing>{}) {
    if (!pod.file.empty() && find(key_in_file(pod))) keys.push_back(key_in_file(pod));
  }
  return keys;
}

Result<void> PendingRemovals::remove_now(const ObjectKey& key) {
  auto client = AgentClient::send(arguments_.state, Verb::kStatus, {key});
  const auto reply = client ? client->receive(kAgentTimeout) : client.error();
  if (!reply) return reply.error();
  if (std::ranges::count(reply->node.removals, key, &agent::PendingRemoval::object) > 0)
    return Error{"the agent has not removed " + title_of(key)};
  for (const PodListing& pod : known_.pods) {
    if (!pod.file.empty() && key_in_file(pod) == key) stopping_.insert(uid_of(pod));
  }
  return {};
}

Result<void> PendingRemovals::await_pods() const {
  if (stopping_.empty()) return {};
  auto client = AgentClient::send(arguments_.state, Verb::kWatchPods);
  if (!client) return client.error();
  // The first reply lists every pod, and each later one a pod that has changed.
  std::set<std::string> left;
  do {
    const auto reply = client->receive();
    if (!reply) return reply.error();
    for (const PodListing& pod : reply->pods) {
      const std::string uid = uid_of(pod);
      left.erase(uid);
      if (stopping_.contains(uid) && std::ranges::any_of(pod.containers, &agent::ContainerState::running))
        left.insert(uid);
    }
  } while (!left.empty());
  return {};
}

}  // namespace podkeeper::cli
