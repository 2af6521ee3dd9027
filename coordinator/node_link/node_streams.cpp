#include "coordinator/node_link/node_streams.h"

#include "base/json_fields.h"
#include "base/os/host.h"
#include "coordinator/model/maintenance.h"

namespace podkeeper::coordinator {
namespace {

// The objects are most of a line, so they are moved into it.
std::string line_of(api::Assignments update) {
  std::vector<json::value> objects = std::exchange(update.objects, {});
  json::value message = to_json(update);
  message.at("objects") = json::array(std::move_iterator{objects.begin()}, std::move_iterator{objects.end()});
  return to_text(message) + "\n";
}

}  // namespace

void NodeStreams::open(const std::string& node, bool takes_tokens, const api::ExchangePtr& exchange) {
  close(node);
  streams_.emplace(node, OpenStream{exchange, AssignmentStream{node, random_uuid(), takes_tokens ? token_key_ : ""}});
  exchange->begin_stream(api::kJson, [this, node] { streams_.erase(node); }, nullptr);
}

void NodeStreams::close(const std::string& node) {
  if (const auto stream = streams_.extract(node)) stream.mapped().exchange->hang_up();
}

void NodeStreams::notice(const Change& change) {
  const StoredObject& object = change.object();
  if (!change.after && if_a<Node>(&object) != nullptr) close(object.key.name);
  const Pod* pod = if_a<Pod>(&object);
  const bool may_be_named = object.kind.on_node != manifests::OnNode::kNothing ||
                            if_a<ServiceAccount>(&object) != nullptr || if_a<TaskOwner>(&object) != nullptr;
  if ((pod == nullptr && may_be_named) || NetworkStream::concerns_all(change)) {
    for (auto& [node, stream] : streams_) stream.assignments.notice(change);
  } else if (const auto own = streams_.find(pod != nullptr ? pod->node : ""); own != streams_.end()) {
    own->second.assignments.notice(change);
  }
}

std::optional<Instant> NodeStreams::next_wake() const {
  std::optional<Instant> wake = endpoint_removals_.next_wake();
  for (const auto& [node, stream] : streams_) keep_earliest(wake, stream.assignments.next_wake());
  return wake;
}

bool NodeStreams::announce(std::vector<std::string> coordinators) {
  if (coordinators == coordinators_) return false;
  coordinators_ = std::move(coordinators);
  for (auto& [node, stream] : streams_) stream.knows_coordinators = false;
  return true;
}

ApiResult<void> NodeStreams::take_report(const std::string& node, const api::NodeReport& report) {
  const auto stream = streams_.find(node);
  if (stream == streams_.end()) return out_of_step();
  AssignmentStream& assignments = stream->second.assignments;
  if (auto in_step = assignments.check_cursor(report.cursor, registry_.now().monotonic); !in_step) return in_step;
  assignments.network().take_answer(report.round);
  endpoint_removals_.take(node, report.pods_leaving_services);
  return {};
}

void NodeStreams::publish(bool controllers_are_settled) {
  const ClusterView view = registry_.view();
  if (!endpoint_removals_.empty()) {
    std::map<std::string, AssignmentStream*> streams;
    for (auto& [node, stream] : streams_) streams[node] = &stream.assignments;
    endpoint_removals_.advance(streams, view, controllers_are_settled);
  }
  std::vector<Store::Done> deliveries;
  for (auto& [node, stream] : streams_) {
    auto update = stream.assignments.next(view);
    if (!std::exchange(stream.knows_coordinators, true))
      (update ? *update : update.emplace()).coordinators = coordinators_;
    if (!update) continue;
    const bool is_whole = update->is_whole;
    std::string line = line_of(std::move(*update));
    if (is_whole) stream.allowed_backlog = line.size() + kLargestBacklog;
    deliveries.emplace_back(
        [this, name = node, exchange = stream.exchange, line = std::move(line)](const Result<void>& saved) {
          const auto found = streams_.find(name);
          if (found == streams_.end() || found->second.exchange != exchange) return;
          // The node connects again, and is told everything afresh.
          saved && exchange->unsent_bytes() <= found->second.allowed_backlog ? exchange->send(line) : close(name);
        });
  }
  for (Store::Done& delivery : deliveries) store_.when_durable(std::move(delivery));
}

void NodeStreams::send_call(const std::string& node, const api::Call& call) {
  streams_.at(node).exchange->send(line_of({.calls = {call}}));
}

}  // namespace podkeeper::coordinator
