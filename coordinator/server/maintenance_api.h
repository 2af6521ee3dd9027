#pragma once

#include "coordinator/engine/writer.h"
#include "coordinator/node_link/calls.h"

namespace podkeeper::coordinator {

// Serves the routes that api/maintenance describes.
class MaintenanceApi {
 public:
  MaintenanceApi(Registry& registry, Calls& calls) : registry_{registry}, calls_{calls} {}

  static bool serves(std::string_view own_route);
  // It holds no response if the request is answered later, once the nodes have.
  ApiResult<std::optional<api::Response>> serve(const RequestInfo& info, JsonView body,
                                                const api::ExchangePtr& exchange);

 private:
  // Each node's answer, and a warning for each that has given none.
  using Combine = std::function<json::value(const std::map<std::string, json::value>&, std::vector<std::string>)>;

  ApiResult<json::value> answer(const RequestInfo& info, JsonView body);
  void ask_nodes(const std::map<std::string, api::Request>& questions, const api::ExchangePtr& client, Combine combine);
  void list_volumes(const api::ExchangePtr& client);
  ApiResult<void> list_snapshots(const api::ExchangePtr& client);

  Registry& registry_;
  Calls& calls_;
};

}  // namespace podkeeper::coordinator
