// `token`, `kubeconfig` and `credentials`.
#include "api/node/node_protocol.h"
#include "cli/commands/get_objects.h"
#include "cli/output/terminal.h"
#include "manifests/yaml/secrecy.h"
#include "manifests/yaml/yaml_writer.h"

namespace podkeeper::cli {
namespace {

void warn_if_world_readable() {
  if (manifests::is_readable_by_all("/proc/self/fd/1"))
    print_error("warning: the file that this is written to is readable by other users; run chmod 600 on it\n");
}

Result<json::value> ask_own_route(const char* route, json::object request, const Arguments& arguments) {
  CoordinatorClient client{arguments.state};
  auto reply = client.ask_own(route, json::value(std::move(request)));
  print_warnings(client.warnings());
  return reply;
}

Result<json::value> ask_for_access(const char* route, json::object request, const Arguments& arguments) {
  if (!arguments.address.empty() && !api::parse_address(arguments.address))
    return Error{"--address " + quote(arguments.address) + " must be a host and a port, like 10.0.0.1:7443"};
  request["address"] = arguments.address;
  if (arguments.lifetime) {
    const auto lifetime = parse_duration(*arguments.lifetime);
    if (!lifetime || *lifetime < 1s)
      return Error{"--ttl " + quote(*arguments.lifetime) + " must be a duration like 30m or 24h"};
    if (*lifetime == kLongestPeriod) print_error("It is valid for a year, which is the longest.\n");
    request["seconds"] = *lifetime / 1s;
  }
  return ask_own_route(route, std::move(request), arguments);
}

Cell or_dash(JsonView text) { return text.text().empty() ? "-" : text.text(); }

void print_credentials(JsonView rows) {
  Table table;
  table.add(heading({"ID", "USER", "ROLE", "NAMESPACE", "ISSUED", "BY", "EXPIRES"}));
  for (const JsonView row : rows.items()) {
    table.add({row["id"].text(), or_dash(row["user"]), row["user"].text().empty() ? "(join token)" : row["role"].text(),
               or_dash(row["namespace"]), or_dash(row["issued"]), or_dash(row["issuedBy"]), or_dash(row["expires"])});
  }
  rows.items().empty() ? print_error("No credentials found.\n") : print(table.take());
}

}  // namespace

Outcome token(const Arguments& arguments) {
  const auto reply = ask_for_access("token", {{"seconds", 24h / 1s}}, arguments);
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
  json::object request;
  if (arguments.user) request = {{"user", *arguments.user}, {"role", arguments.role}};
  // A script's unset variable must not turn a right in one namespace into a right in all.
  if (arguments.has_namespace && arguments.ns.empty()) return Error{"-n must name a namespace; leave it out for all"};
  if (arguments.has_namespace) request["namespace"] = arguments.ns;
  const auto reply = ask_for_access("kubeconfigs", std::move(request), arguments);
  if (!reply) return reply.error();
  warn_if_world_readable();
  print(manifests::to_yaml(*reply));
  return 0;
}

Outcome list_credentials(const Arguments& arguments) {
  const auto rows = CoordinatorClient{arguments.state}.ask_own("credentials");
  if (!rows) return rows.error();
  arguments.output.empty() ? print_credentials(*rows) : print_document({{"credentials", *rows}}, arguments);
  return 0;
}

Outcome revoke_credentials(const Arguments& arguments) {
  const auto rows = ask_own_route("revoke", {{"name", arguments.operands.front()}}, arguments);
  if (!rows) return rows.error();
  for (const JsonView row : JsonView{*rows}.items()) {
    const std::string holder = row["user"].text().empty() ? "a join token" : row["user"].string();
    print(printable(row["id"].string() + " (" + holder + ") revoked") + "\n");
  }
  return 0;
}

}  // namespace podkeeper::cli
