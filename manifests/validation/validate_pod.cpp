#include "base/ipv4.h"
#include "manifests/validation/validate.h"
#include "manifests/values/resources.h"
#include "manifests/values/sysctls.h"

namespace podkeeper::manifests {
namespace {

void check_containers(const Field& spec, const std::set<std::string>& volumes) {
  std::set<std::string> names;
  for (const Field& list : {spec["containers"], spec["initContainers"]}) {
    for (const Field& container : list.items()) {
      validate_container(container, spec);
      validate_mounts(container, volumes);
      check_unique(container["name"], names);
      const Field policy = container["restartPolicy"];
      if (policy && (list.key() == "containers" || policy.text() != "Always"))
        policy.report(Severity::kRefusal,
                      "is supported only as Always on an init container, so the pod will not start");
    }
  }

  for (const Field& container : spec["initContainers"].items()) {
    if (container["restartPolicy"].text() == "Always") continue;
    for (const char* field : {"lifecycle", "startupProbe", "livenessProbe", "readinessProbe"})
      forbid(container[field], "on an init container without restartPolicy: Always");
  }
}

void check_host_ports(const Field& spec) {
  std::set<std::string> taken;
  for (const Field& container : spec["containers"].items()) {
    for (const Field& port : container["ports"].items()) {
      const Field number = spec["hostNetwork"].is_true() ? port["containerPort"] : port["hostPort"];
      if (number.integer().value_or(0) == 0) continue;
      const std::string name = to_text(number.value()) + "/" + port["protocol"].string();
      if (!taken.insert(name + port["hostIP"].string()).second)
        number.error("the host's port " + name + " is used twice");
    }
  }
}

void check_sysctls(const Field& spec) {
  std::set<std::string> names;
  for (const Field& sysctl : spec["securityContext"]["sysctls"].items()) {
    const Field name = sysctl["name"];
    check_name(name, sysctl_name_problem);
    check_unique(name, names);
    if (!is_safe_sysctl(name.string())) {
      name.report(Severity::kRefusal, quote(name.text()) + " is not a safe sysctl, so the pod will not start" +
                                          suggestion(name.text(), words(kSafeSysctlNames)));
    } else if (!is_network_sysctl(name.text()) && spec["hostIPC"].is_true()) {
      name.report(Severity::kRefusal, "would be set for the whole host with hostIPC, so the pod will not start");
    }
  }
}

void check_isolation(const Field& spec) {
  const Field security = spec["securityContext"];
  check_identity(security);
  if (spec["os"]["name"].text() == "linux") forbid(security["windowsOptions"], "in a Linux pod");
  check_sysctls(spec);
  for (const char* shared : {"hostNetwork", "hostPID", "hostIPC"}) {
    if (spec[shared].is_true() && spec["hostUsers"].value() == false)
      spec[shared].error("cannot be true while hostUsers is false");
  }
  if (spec["hostPID"].is_true() && spec["shareProcessNamespace"].is_true())
    spec["shareProcessNamespace"].error("cannot be true with hostPID");
}

void check_naming(const Field& spec) {
  check_name(spec["hostname"], dns_label_problem);
  check_name(spec["hostnameOverride"], dns_subdomain_problem);
  check_name(spec["subdomain"], dns_label_problem);
  const Field servers = spec["dnsConfig"]["nameservers"];
  if (spec["dnsPolicy"].text() == "None" && !servers) servers.error("is required when dnsPolicy is None");
  if (servers.items().size() > 3) servers.error("must not be more than 3");
  for (const Field& server : servers.items()) check_name(server, ip_address_problem);
  for (const Field& search : spec["dnsConfig"]["searches"].items()) check_name(search, search_domain_problem);
  for (const Field& option : spec["dnsConfig"]["options"].items()) {
    option["name"].require();
    for (const Field& part : {option["name"], option["value"]}) {
      if (std::ranges::any_of(part.text(), [](unsigned char letter) { return letter <= ' '; }))
        part.warn("has a space or a control character, so the option is left out");
    }
  }
  for (const Field& alias : spec["hostAliases"].items()) {
    check_name(alias["ip"], ip_address_problem);
    for (const Field& name : alias["hostnames"].items()) check_name(name, dns_subdomain_problem);
  }
}

}  // namespace

void validate_pod_spec(const Field& spec, std::set<std::string> volumes) {
  spec.require();
  volumes.merge(validate_volumes(spec["volumes"]));
  check_containers(spec, volumes);
  check_host_ports(spec);
  check_naming(spec);
  validate_placement(spec);
  check_isolation(spec);
  check_resources(spec["resources"]);
  spec["activeDeadlineSeconds"].require_range(1, INT32_MAX);
  for (const Field& gate : spec["readinessGates"].items()) check_name(gate["conditionType"], qualified_name_problem);
  for (const char* name : {"serviceAccount", "serviceAccountName", "runtimeClassName"})
    check_name(spec[name], dns_subdomain_problem);
  check_name(spec["priorityClassName"], dns_subdomain_problem);
  if (spec["ephemeralContainers"]) spec["ephemeralContainers"].error("cannot be set when a pod is created");
  if (const Field grace = spec["terminationGracePeriodSeconds"]; grace.integer().value_or(0) < 0)
    grace.warn("is negative, and counts as 1");
  if (const Field os = spec["os"]["name"]; os.text() == "windows") {
    os.report(Severity::kRefusal, "is not this machine's, so the pod will not start");
  } else if (os && os.text() != "linux") {
    os.error(quote(os.text()) + " must be linux or windows");
  }
}

void check_network(const Field& pod) {
  const Field wish = pod["metadata"]["annotations"][kNetworkAnnotation];
  if (wish.text() == "pod" && pod["spec"]["hostNetwork"].is_true()) wish.warn("has no effect with hostNetwork: true");
  const bool is_on_host = !has_own_address(pod);
  for (const Field& sysctl : pod["spec"]["securityContext"]["sysctls"].items()) {
    if (const Field name = sysctl["name"];
        is_on_host && is_safe_sysctl(name.string()) && is_network_sysctl(name.text()))
      name.report(Severity::kRefusal, "would be set for the host's network, which the pod is on, so it will not start");
  }
  for (const Field& list : {pod["spec"]["containers"], pod["spec"]["initContainers"]}) {
    for (const Field& container : list.items()) {
      for (const Field& port : container["ports"].items()) {
        const Field outer = port["hostPort"];
        if (outer.integer().value_or(0) == 0) continue;
        if (is_on_host && outer.integer() != port["containerPort"].integer())
          outer.warn("has no effect: the pod is on the host's network, and is reached at its containerPort");
        if (!is_on_host && !port["hostIP"].text().empty() && !Ipv4::parse(port["hostIP"].text()))
          port["hostIP"].warn("is not an IPv4 address, so the hostPort has no effect");
      }
    }
  }
}

}  // namespace podkeeper::manifests
