#include "manifests/validation/validate.h"
#include "manifests/values/capabilities.h"
#include "manifests/values/quantity.h"

namespace podkeeper::manifests {
namespace {

void check_ports(const Field& ports, bool on_host_network) {
  std::set<std::string> names;
  for (const Field& port : ports.items()) {
    port["containerPort"].require_range(1, kHighestPort);
    port["hostPort"].require_range(0, kHighestPort);
    check_name(port["name"], port_name_problem);
    check_unique(port["name"], names);
    if (on_host_network && port["hostPort"].integer() > 0 &&
        port["hostPort"].integer() != port["containerPort"].integer())
      port["hostPort"].error("must equal containerPort when hostNetwork is true");
  }
}

void check_amount(const Field& amount) {
  const std::string_view resource = amount.key();
  const std::vector<std::string_view> standard{"cpu", "memory", "ephemeral-storage"};
  if (resource.find('/') != std::string_view::npos) {
    amount.check(resource, qualified_name_problem(resource));
  } else if (std::ranges::count(standard, resource) == 0 && !resource.starts_with("hugepages-")) {
    amount.error("unknown resource" + suggestion(resource, standard));
  }
  const auto quantity = Quantity::parse(amount.text());
  if (!quantity) return;
  if (quantity->negative()) amount.error("must not be negative");
  if (resource.find('/') != std::string_view::npos && !quantity->whole()) amount.error("must be a whole number");
  if (resource == "memory" && !quantity->whole())
    amount.warn(quote(amount.text()) + " is not a whole number of bytes; m means a thousandth, and Mi a mebibyte");
  if (std::ranges::count(standard, resource) == 0)
    amount.warn("is not enforced; only " + join(standard, ", ") + " are");
}

void check_handler(const Field& handler, const Field& container, std::initializer_list<std::string_view> kinds) {
  if (!handler) return;
  check_exactly_one(handler, kinds);
  if (handler["exec"]) handler["exec"]["command"].require();
  for (const Field& port : {handler["httpGet"]["port"], handler["tcpSocket"]["port"]}) {
    check_port_reference(port);
    const auto named = [&](const Field& declared) { return declared["name"].text() == port.text(); };
    if (!port.text().empty() && std::ranges::none_of(container["ports"].items(), named))
      port.warn("the container has no port named " + quote(port.text()) + ", so this cannot run");
  }
  handler["grpc"]["port"].require_range(1, kHighestPort);
  for (const Field& header : handler["httpGet"]["httpHeaders"].items()) check_name(header["name"], header_name_problem);
}

void check_lifecycle(const Field& container, const Field& pod_spec) {
  const Field lifecycle = container["lifecycle"];
  if (!lifecycle) return;
  for (const Field& hook : {lifecycle["postStart"], lifecycle["preStop"]}) {
    check_handler(hook, container, {"exec", "httpGet", "tcpSocket", "sleep"});
    const Field seconds = hook["sleep"]["seconds"];
    const std::int64_t grace = pod_spec["terminationGracePeriodSeconds"].integer().value_or(0);
    seconds.require_range(0, INT64_MAX);
    if (seconds.integer() > grace)
      seconds.error("is longer than terminationGracePeriodSeconds, which is " + std::to_string(grace));
  }
}

void check_probe(const Field& probe, const Field& container) {
  if (!probe) return;
  check_handler(probe, container, {"exec", "httpGet", "tcpSocket", "grpc"});
  for (const char* count :
       {"initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"}) {
    check_not_negative(probe[count]);
  }
  probe["terminationGracePeriodSeconds"].require_range(1, INT64_MAX);
  if (probe.key() == "readinessProbe") {
    forbid(probe["terminationGracePeriodSeconds"], "on a readiness probe, which kills nothing");
  } else if (probe["successThreshold"].integer() != 1) {
    probe["successThreshold"].error("must be 1, except on a readiness probe");
  }
}

void check_privileges(const Field& security) {
  check_identity(security);
  for (const Field& list : security["capabilities"].children()) {
    for (const Field& name : list.items()) {
      if (capability_mask(name.text())) continue;
      // A misspelt name under `drop` stops the pod, since the capability that was meant would be kept.
      const bool dropped = list.key() == "drop";
      name.report(dropped ? Severity::kRefusal : Severity::kWarning,
                  quote(name.text()) + " is not a capability" + (dropped ? ", so the pod will not start" : "") +
                      suggestion(name.text(), capability_names()));
    }
  }
  const Field escalation = security["allowPrivilegeEscalation"];
  const bool admin = std::ranges::count(security["capabilities"]["add"].strings(), "CAP_SYS_ADMIN") > 0;
  if (escalation && !escalation.is_true() && (security["privileged"].is_true() || admin))
    escalation.error("cannot be false for a container that is privileged or adds CAP_SYS_ADMIN");
}

void check_seccomp(const Field& container, const Field& pod_spec) {
  const Field own = container["securityContext"]["seccompProfile"];
  const Field type = (own ? own : pod_spec["securityContext"]["seccompProfile"])["type"];
  if (type.text() == "Localhost") {
    type.report(Severity::kRefusal, "is not supported, so the pod will not start");
  } else if (type.text() == "RuntimeDefault" && container["image"].text() == "host") {
    type.report(Severity::kRefusal, "is not supported with image \"host\", so the pod will not start");
  }
}

}  // namespace

void check_resources(const Field& resources) {
  const Field requests = resources["requests"];
  const auto is_huge = [](const Field& amount) { return amount.key().starts_with("hugepages-"); };
  if (!requests["cpu"] && !requests["memory"] && std::ranges::any_of(requests.children(), is_huge))
    resources.error("need cpu or memory beside huge pages");
  for (const Field& limit : resources["limits"].children()) check_amount(limit);
  for (const Field& request : requests.children()) {
    const Field limit = resources["limits"][request.key()];
    if (limit && limit.value() == request.value()) continue;
    if (request.key().find('/') != std::string_view::npos || is_huge(request))
      request.error("needs an equal limit, since this resource cannot be overcommitted");
    check_amount(request);
    if (limit && Quantity::parse(request.text()) > Quantity::parse(limit.text()))
      request.error(request.string() + " is more than the limit of " + limit.string());
  }
}

void check_port_reference(const Field& port) {
  port.require_range(1, kHighestPort);
  check_name(port, port_name_problem);
}

void check_identity(const Field& security) {
  if (!security) return;
  for (const char* id : {"runAsUser", "runAsGroup", "fsGroup"}) security[id].require_range(0, INT32_MAX);
  for (const Field& group : security["supplementalGroups"].items()) group.require_range(0, INT32_MAX);
  for (const Field& profile : {security["seccompProfile"], security["appArmorProfile"]}) {
    if (profile["type"].text() == "Localhost") {
      profile["localhostProfile"].require();
    } else {
      forbid(profile["localhostProfile"], "unless the type is Localhost");
    }
  }
}

void validate_container(const Field& container, const Field& pod_spec) {
  check_name(container["name"], dns_label_problem);
  const Field image = container["image"];
  if (image.text().empty()) image.error("is required; write \"host\" to run a program of this machine");
  if (image.text() == "host" && !container["command"] && !container["args"])
    container["command"].report(Severity::kRefusal, "is needed with image \"host\", so the pod will not start");
  validate_environment(container);
  check_ports(container["ports"], pod_spec["hostNetwork"].is_true());
  for (const char* probe : {"startupProbe", "livenessProbe", "readinessProbe"})
    check_probe(container[probe], container);
  check_privileges(container["securityContext"]);
  check_seccomp(container, pod_spec);
  const Field proc = container["securityContext"]["procMount"];
  if (proc.text() == "Unmasked" && pod_spec["hostUsers"].value() != false)
    proc.error("can be Unmasked only if hostUsers is false");
  if (pod_spec["os"]["name"].text() == "linux")
    forbid(container["securityContext"]["windowsOptions"], "in a Linux pod");
  check_resources(container["resources"]);
  check_lifecycle(container, pod_spec);
}

}  // namespace podkeeper::manifests
