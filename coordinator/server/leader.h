#pragma once

#include "coordinator/auth/authority.h"
#include "coordinator/engine/control_loop.h"
#include "coordinator/node_link/calls.h"
#include "coordinator/server/watches.h"

namespace podkeeper::coordinator {

// The cluster's one writer: connects requests, controllers and the store, on one loop. On etcd it lasts for one term,
// and knows nothing but what it is started with. Destruction ends every stream that it serves.
class Leader {
 public:
  using Exchange = std::shared_ptr<api::Exchange>;

  struct Start {
    std::shared_ptr<Database> database;
    Database::Snapshot snapshot;
    Settings settings;
    Authority authority;
    std::string address;
    // The database is no longer what it thinks; it must be destroyed, though not from within this call.
    std::function<void(const Error&)> on_lost;
    // After each commit, and before anyone is told of it.
    std::function<void(std::int64_t revision)> on_committed;
  };

  Leader(EventLoop& loop, Start start);

  // The request's peer is known to be current, unless it is one to join.
  void serve(const api::Request& request, const Exchange& exchange);
  // For the nodes.
  void announce(std::vector<std::string> coordinators);
  void when_durable(Store::Done done);
  // Tells all that wait for a commit why it may never come.
  void give_up(const Error& why) { store_.take_back(why); }

 private:
  // Nothing, if the request has been taken to be answered some other way.
  using Outcome = ApiResult<std::optional<api::Response>>;

  void notice(const Change& change);
  void step();
  void committed(const std::vector<Change>& changes);
  void taken_back(const Error& error);

  Outcome route(const api::Request& request, const Exchange& exchange);
  Outcome serve_node(const api::NodeRoute& route, const api::Request& request, const Exchange& exchange);
  ApiResult<api::ReportReply> hear_from(const std::string& node, const api::NodeReport& report, bool is_local);
  Outcome serve_own(std::string_view what, const api::Request& request, const Exchange& exchange);
  void send_backup(const Exchange& exchange);

  Authority authority_;
  std::function<void(const Error&)> on_lost_;
  std::function<void(std::int64_t)> on_committed_;
  Registry registry_;
  Store store_;
  ControlLoop control_{registry_};
  Watches watches_;
  NodeFeeds feeds_{registry_, store_};
  Calls calls_;
  Timer wake_;
  Worker backup_writer_;
  std::deque<Exchange> awaiting_backups_;
  Instant paused_until_;
  std::string failure_;
};

}  // namespace podkeeper::coordinator
