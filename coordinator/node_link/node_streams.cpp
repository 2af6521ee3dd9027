#include "coordinator/node_link/node_streams.h"

#include "base/json_fields.h"
#include "base/os/host.h"
#include "coordinator/server/watches.h"

namespace podkeeper::coordinator {

void NodeFeeds::open(const std::string& node, const std::shared_ptr<api::Exchange>& exchange) {
  close(node);
  feeds_.emplace(node, Feed{exchange, AssignmentStream{node, random_uuid()}});
  exchange->begin_stream(api::kJson, [this, node] { feeds_.erase(node); }, nullptr);
}

void NodeFeeds::close(const std::string& node) {
  if (const auto feed = feeds_.extract(node)) feed.mapped().exchange->hang_up();
}

void NodeFeeds::notice(const Change& change) {
  const ObjectKey& key = change.item().key;
  if (key.kind == "Node" && !change.after) close(key.name);
  if (key.kind == "ConfigMap" || key.kind == "Secret" || key.kind.starts_with("PersistentVolume") ||
      NetworkStream::concerns_all(change)) {
    for (auto& [node, feed] : feeds_) feed.briefing.notice(change);
  } else if (const auto own = feeds_.find(change.item().node); own != feeds_.end()) {
    own->second.briefing.notice(change);
  }
}

bool NodeFeeds::announce(std::vector<std::string> coordinators) {
  if (coordinators == coordinators_) return false;
  coordinators_ = std::move(coordinators);
  for (auto& [node, feed] : feeds_) feed.knows_coordinators = false;
  return true;
}

ApiResult<void> NodeFeeds::take_report(const std::string& node, const api::NodeReport& report) {
  const auto feed = feeds_.find(node);
  if (feed == feeds_.end()) return out_of_step();
  AssignmentStream& briefing = feed->second.briefing;
  if (auto in_step = briefing.check_heard(report.heard, registry_.now().monotonic); !in_step) return in_step;
  briefing.network().take_answer(report.round);
  endpoint_removals_.take(node, report.pods_leaving_services);
  return {};
}

void NodeFeeds::publish(bool controllers_are_settled) {
  const ClusterView view{registry_.cluster(), registry_.now(), registry_.settings()};
  if (!endpoint_removals_.empty()) {
    std::map<std::string, AssignmentStream*> briefings;
    for (auto& [node, feed] : feeds_) briefings[node] = &feed.briefing;
    endpoint_removals_.advance(briefings, view, controllers_are_settled);
  }
  std::vector<Store::Done> deliveries;
  for (auto& [node, feed] : feeds_) {
    auto news = feed.briefing.next(view);
    if (!std::exchange(feed.knows_coordinators, true)) (news ? *news : news.emplace()).coordinators = coordinators_;
    if (!news) continue;
    std::string line = to_text(to_json(*news)) + "\n";
    if (news->is_whole) feed.allowed_backlog = line.size() + kLargestBacklog;
    deliveries.emplace_back(
        [this, name = node, exchange = feed.exchange, line = std::move(line)](const Result<void>& saved) {
          const auto found = feeds_.find(name);
          if (found == feeds_.end() || found->second.exchange != exchange) return;
          // The node connects again, and is told everything afresh.
          saved && exchange->unsent_bytes() <= found->second.allowed_backlog ? exchange->send(line) : close(name);
        });
  }
  for (Store::Done& delivery : deliveries) store_.when_durable(std::move(delivery));
}

void NodeFeeds::send_call(const std::string& node, const api::Call& call) {
  feeds_.at(node).exchange->send(to_text(to_json(api::Assignments{.calls = {call}})) + "\n");
}

}  // namespace podkeeper::coordinator
