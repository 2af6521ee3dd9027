#include "coordinator/node_link/transfers.h"

#include "coordinator/model/maintenance.h"

namespace podkeeper::coordinator {
namespace {

constexpr Duration kWaitingEndCheckPeriod = 1s;

// Whether the node and one other both have yet to finish that transfer.
bool may_transfer(const std::string& node, const std::string& task, std::int64_t folder, const Cluster& cluster) {
  const auto is_end = [&](const AssignedTask& each) {
    return each.task.id == task && !each.report.is_over && folder >= 0 && folder < std::ssize(each.task.folders) &&
           (each.task.verb == api::Task::Verb::kSend || each.task.verb == api::Task::Verb::kReceive);
  };
  return std::ranges::any_of(TaskOwner::waiting_for(node, cluster),
                             [&](const TaskOwner* owner) { return std::ranges::count_if(owner->tasks, is_end) == 2; });
}

}  // namespace

ApiResult<void> Transfers::accept(const std::string& node, const std::string& id, const api::ExchangePtr& exchange) {
  const std::string task{split(id, '.').front()};
  const std::int64_t folder = parse_integer(split(id, '.').back()).value_or(-1);
  if (!may_transfer(node, task, folder, cluster_)) return ApiError{404, "the transfer is over"};
  const auto other = waiting_.extract(task);
  if (!other || other.mapped().node == node) {
    waiting_[task] = {node, folder, exchange};
    check_.set(monotonic_now() + kWaitingEndCheckPeriod);
    return {};
  }
  if (other.mapped().folder != folder) return ApiError{409, "the other node has begun the transfer again"};
  std::array ends{other.mapped().exchange->take_connection(), exchange->take_connection()};
  if (!ends[0] || !ends[1]) return {};
  for (const auto& end : ends) end->send("HTTP/1.1 101 Switching Protocols\r\n\r\n");
  const auto splice = splices_.emplace(splices_.end());
  splice->emplace(std::move(ends[0]), std::move(ends[1]), [this, splice] { splices_.erase(splice); });
  return {};
}

void Transfers::drop_hopeless_ends() {
  std::erase_if(waiting_, [this](const auto& entry) {
    return !may_transfer(entry.second.node, entry.first, entry.second.folder, cluster_);
  });
  if (!waiting_.empty()) check_.set(monotonic_now() + kWaitingEndCheckPeriod);
}

}  // namespace podkeeper::coordinator
