// `token` and `kubeconfig`.
#include "api/node/node_protocol.h"
#include "cli/clients/coordinator_client.h"
#include "cli/commands/commands.h"
#include "cli/output/terminal.h"
#include "manifests/yaml/secrecy.h"
#include "manifests/yaml/yaml_writer.h"

namespace podkeeper::cli {
namespace {

void warn_if_world_readable() {
  if (manifests::is_readable_by_all("/proc/self/fd/1"))
    print_error("warning: the file that this is written to is readable by other users; run chmod 600 on it\n");
}

Result<json::value> ask_for_access(const char* route, json::object request, const Arguments& arguments) {
  if (!arguments.address.empty() && !api::parse_address(arguments.address))
    return Error{"--address " + quote(arguments.address) + " must be a host and a port, like 10.0.0.1:7443"};
  request["address"] = arguments.address;
  return CoordinatorClient{arguments.state}.ask(
      api::json_request("POST", std::string{api::kOwnRoutes} + route, json::value(std::move(request))));
}

}  // namespace

Outcome token(const Arguments& arguments) {
  const auto lifetime = parse_duration(arguments.lifetime);
  if (!lifetime || *lifetime < 1s)
    return Error{"--ttl " + quote(arguments.lifetime) + " must be a duration like 30m or 24h"};
  const auto reply = ask_for_access("token", {{"seconds", *lifetime / 1s}}, arguments);
  if (!reply) return reply.error();
  if (const std::string address = JsonView{*reply}["address"].string();
      api::parse_address(address).value_or(api::Address{}).is_loopback())
    print_error("The token names " + printable(address) +
                ", which no other machine can reach; set `listen: 0.0.0.0:7443` and restart.\n");
  warn_if_world_readable();
  print(JsonView{*reply}["token"].string() + "\n");
  return 0;
}

Outcome kubeconfig(const Arguments& arguments) {
  const auto reply = ask_for_access("kubeconfig", {}, arguments);
  if (!reply) return reply.error();
  warn_if_world_readable();
  print(manifests::to_yaml(*reply));
  return 0;
}

}  // namespace podkeeper::cli
