#pragma once

#include "coordinator/model/api_error.h"
#include "coordinator/node_link/network_stream.h"
#include "coordinator/node_link/token_stream.h"

namespace podkeeper::coordinator {

// One stream of assignments: keeps track of what a node has been sent of its pods and of what they name. No I/O.
class AssignmentStream {
 public:
  // No other stream, of this coordinator or any before it, may have had the name `stream`.
  // A node that takes no tokens gets no `token_key`.
  AssignmentStream(std::string node, std::string stream, const std::string& token_key);

  void notice(const Change& change);
  // The next line to send: everything at first, and then what has changed, if anything has.
  std::optional<api::Assignments> next(const ClusterView& view);
  // Refuses a report that was overtaken by a new connection, and one from a node that this stream is not reaching.
  ApiResult<void> check_cursor(const api::Cursor& reported, Instant now);
  std::optional<Instant> next_wake() const { return tokens_ ? tokens_->next_wake() : std::nullopt; }
  NetworkStream& network() { return network_; }

 private:
  struct Entry {
    StoredObjectPtr sent;  // Null for an object that a pod names and that does not exist.
    int users = 0;
  };

  void count_needs(const ObjectKey& pod, const Cluster& cluster);
  std::optional<std::vector<api::Task>> changed_tasks(const Cluster& cluster);
  void add_changes(api::Assignments& update, const Cluster& cluster);

  std::string node_;
  api::Cursor cursor_;
  NetworkStream network_{node_};
  std::optional<TokenStream> tokens_;
  std::map<ObjectKey, Entry> entries_;
  std::map<ObjectKey, std::set<ObjectKey>> needs_;  // The objects that each pod needs, the pod itself included.
  std::set<ObjectKey> changed_;
  std::vector<api::Task> tasks_;
  bool are_tasks_stale_ = true;
  std::int64_t awaited_line_ = 0;
  Instant awaited_since_;
};

ApiError out_of_step();

}  // namespace podkeeper::coordinator
