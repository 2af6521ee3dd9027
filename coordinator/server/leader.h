#pragma once

#include "coordinator/auth/sessions.h"
#include "coordinator/engine/control_loop.h"
#include "coordinator/engine/writer.h"
#include "coordinator/node_link/transfers.h"
#include "coordinator/node_link/usage_api.h"
#include "coordinator/server/lists.h"
#include "coordinator/server/maintenance_api.h"
#include "coordinator/server/watches.h"

namespace podkeeper::coordinator {

// The cluster's one writer: connects requests, controllers and the store, on one loop. On etcd it lasts for one term,
// and knows nothing but what it is started with. Destruction ends every stream that it serves.
class Leader {
 public:
  struct Start {
    std::shared_ptr<Database> database;
    Snapshot snapshot;
    Settings settings;
    Authority authority;
    std::function<api::Address()> address;  // At which others reach this coordinator now.
    // The database is not what this leader thinks. The leader must be destroyed, though not from within this call.
    std::function<void(const Error&)> on_lost;
    // After each commit, and before anyone is told of it.
    std::function<void(std::int64_t revision)> on_committed;
    // Takes a request through the whole pipeline again.
    api::HttpServer::Handler serve_again;
    // On etcd: a roll would like set_etcd_health() to be called soon.
    Callback check_etcd;
  };

  Leader(EventLoop& loop, Start start);

  const Cluster& cluster() const { return registry_.cluster(); }
  // For a request that has been authorized. Returns the changes that it has made.
  std::vector<Change> route(const Access& access, const api::Request& request, const api::ExchangePtr& exchange);
  // Sends it once all that it may have been made from is durable.
  void answer(const api::Request& request, const api::ExchangePtr& exchange, api::Response response);
  // Tells the nodes the addresses of the coordinators that are up.
  void announce(std::vector<std::string> coordinators);
  // Leads the Service `kubernetes` to these coordinators.
  void publish_api(const std::vector<std::string>& coordinators);
  void set_etcd_health(const EtcdHealth& health) { registry_.set_etcd_health(health); }
  void when_durable(Store::Done done);
  // Fails every request that waits for a commit.
  void give_up(const Error& why) { store_.roll_back(why); }

 private:
  // It holds no response if the request is to be answered later, or by a stream.
  using Outcome = ApiResult<std::optional<api::Response>>;

  void notice(const Change& change);
  void step();
  void committed(const std::vector<Change>& changes);
  void rolled_back(const Error& error);

  // Runs `then` once all is durable. If it is rolled back instead, a read is made again and a write is refused.
  void after_commit(const api::Request& request, const api::ExchangePtr& exchange, Callback then);
  void answer_by(Renderer& renderer, const api::Request& request, const api::ExchangePtr& exchange,
                 std::function<api::Response()> render);

  Outcome serve(const RequestInfo& info, const api::Request& request, const api::ExchangePtr& exchange);
  Outcome serve_objects(const RequestInfo& info, const api::Request& request, const api::ExchangePtr& exchange);
  Outcome serve_node(const RequestInfo& info, const api::Request& request, const api::ExchangePtr& exchange);
  ApiResult<api::ReportReply> take_node_report(Writer& writer, const std::string& node, const api::NodeReport& report,
                                               bool is_local);
  Outcome serve_own(const RequestInfo& info, const api::Request& request, const api::ExchangePtr& exchange);

  Start start_;  // Its database and its snapshot have been moved into the store.
  Registry registry_;
  Store store_;
  ControlLoop control_{registry_};
  Renderer lists_;
  Renderer backups_;
  Lists pages_;
  Watches watches_;
  NodeStreams streams_{registry_, store_, start_.authority.token_key()};
  Calls calls_;
  UsageApi usage_;
  Transfers transfers_;
  MaintenanceApi maintenance_{registry_, calls_};
  Sessions sessions_;
  std::optional<std::vector<Change>> made_;  // By the request that is being routed.
  Timer wake_;
  Instant paused_until_;
  std::string failure_;
};

}  // namespace podkeeper::coordinator
