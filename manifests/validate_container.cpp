#include "manifests/quantity.h"
#include "manifests/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::int64_t kHighestPort = 65535;

void check_environment(const Field& variables) {
  std::set<std::string> seen;
  for (const Field& variable : variables.items()) {
    const Field name = variable["name"];
    check_name(name, variable_name_fault);
    if (name && !seen.insert(name.string()).second)
      name.warn(quote(name.text()) + " is set twice; the last one counts");
    if (variable["valueFrom"] && !variable["value"].text().empty())
      variable["valueFrom"].error("cannot be given with value");
  }
}

void check_ports(const Field& ports) {
  std::set<std::string> names;
  for (const Field& port : ports.items()) {
    port["containerPort"].require_range(1, kHighestPort);
    port["hostPort"].require_range(0, kHighestPort);
    check_name(port["name"], port_name_fault);
    check_unique(port["name"], names);
    if (port["hostPort"].integer() > 0 && port["hostPort"].integer() != port["containerPort"].integer()) {
      port["hostPort"].warn("has no effect: the pod is on the host's network, and is reached at its containerPort");
    }
  }
}

void check_amount(const Field& amount) {
  const std::string_view resource = amount.key();
  const std::vector<std::string_view> standard{"cpu", "memory", "ephemeral-storage"};
  if (resource.find('/') != std::string_view::npos) {
    amount.check(resource, qualified_name_fault(resource));
  } else if (std::ranges::count(standard, resource) == 0 && !resource.starts_with("hugepages-")) {
    amount.error("unknown resource" + suggestion(resource, standard));
  }
  const auto quantity = Quantity::parse(amount.text());
  if (!quantity) return;
  if (quantity->negative()) amount.error("must not be negative");
  if (resource == "memory" && !quantity->whole()) {
    amount.warn(quote(amount.text()) + " is not a whole number of bytes; m means a thousandth, and Mi a mebibyte");
  }
  if (resource != "cpu" && resource != "memory") amount.warn("is not enforced; only cpu and memory are");
}

void check_resources(const Field& resources) {
  for (const Field& limit : resources["limits"].children()) check_amount(limit);
  for (const Field& request : resources["requests"].children()) {
    const Field limit = resources["limits"][request.key()];
    if (limit && limit.value() == request.value()) continue;
    check_amount(request);
    if (limit && Quantity::parse(request.text()) > Quantity::parse(limit.text())) {
      request.error(request.string() + " is more than the limit of " + limit.string());
    }
  }
}

void check_port_reference(const Field& port) {
  port.require_range(1, kHighestPort);
  check_name(port, port_name_fault);
}

void check_handler(const Field& handler, std::initializer_list<std::string_view> kinds) {
  if (!handler) return;
  std::string_view first;
  for (const std::string_view kind : kinds) {
    if (!handler[kind]) continue;
    if (!first.empty()) handler[kind].error("cannot be given with " + std::string{first});
    if (first.empty()) first = kind;
  }
  if (first.empty()) handler.error("needs one of " + join(kinds, ", "));
  if (handler["exec"]) handler["exec"]["command"].require();
  check_port_reference(handler["httpGet"]["port"]);
  check_port_reference(handler["tcpSocket"]["port"]);
  for (const Field& header : handler["httpGet"]["httpHeaders"].items()) check_name(header["name"], header_name_fault);
}

void check_lifecycle(const Field& lifecycle, const Field& pod_spec) {
  if (!lifecycle) return;
  for (const Field& hook : {lifecycle["postStart"], lifecycle["preStop"]}) {
    check_handler(hook, {"exec", "httpGet", "tcpSocket", "sleep"});
    const Field seconds = hook["sleep"]["seconds"];
    const std::int64_t grace = pod_spec["terminationGracePeriodSeconds"].integer().value_or(0);
    seconds.require_range(0, INT64_MAX);
    if (seconds.integer() > grace) {
      seconds.error("is longer than terminationGracePeriodSeconds, which is " + std::to_string(grace));
    }
  }
}

}  // namespace

void validate_container(const Field& container, const Field& pod_spec) {
  check_name(container["name"], dns_label_fault);
  const Field image = container["image"];
  if (image.text().empty()) image.error("is required; write \"host\" to run a program of this machine");
  if (trim(image.text()) != image.text()) image.error("must not start or end with a space");
  if (image.text() != "host") {
    image.report(Severity::kRefusal,
                 quote(image.text()) +
                     " is not served, so the pod will not start; write \"host\" to run a program of this machine");
  }
  if (image.text() == "host" && !container["command"] && !container["args"]) {
    container["command"].report(Severity::kRefusal, "is needed with image \"host\", so the pod will not start");
  }
  check_environment(container["env"]);
  check_ports(container["ports"]);
  check_resources(container["resources"]);
  check_lifecycle(container["lifecycle"], pod_spec);
}

}  // namespace podkeeper::manifests
