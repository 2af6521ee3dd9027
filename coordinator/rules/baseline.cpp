#include "coordinator/rules/baseline.h"

#include "base/text.h"
#include "manifests/values/resources.h"
#include "manifests/values/sysctls.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::string_view kBaselineCapabilities =
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
constexpr std::string_view kContainerSeLinuxTypes = "container_engine_t container_init_t container_kvm_t container_t";

// Of a pod or of a container.
std::string context_beyond_baseline(JsonView context) {
  if (context["privileged"].is_true()) return "privileged: true";
  if (context["procMount"].text() == "Unmasked") return "procMount: Unmasked";
  if (context["windowsOptions"]["hostProcess"].is_true()) return "hostProcess: true";
  for (const std::string profile : {"seccompProfile", "appArmorProfile"}) {
    if (context[profile]["type"].text() == "Unconfined") return "an Unconfined " + profile;
  }
  const JsonView labels = context["seLinuxOptions"];
  if (!labels["user"].text().empty() || !labels["role"].text().empty() ||
      (!labels["type"].text().empty() && !has_word(kContainerSeLinuxTypes, labels["type"].text())))
    return "seLinuxOptions";
  for (const JsonView added : context["capabilities"]["add"].items()) {
    if (!has_word(kBaselineCapabilities, added.text())) return "the capability " + quote(added.text());
  }
  for (const JsonView sysctl : context["sysctls"].items()) {
    if (!manifests::is_safe_sysctl(sysctl["name"].string())) return "the sysctl " + quote(sysctl["name"].text());
  }
  return "";
}

std::string container_beyond_baseline(JsonView container) {
  for (const JsonView port : container["ports"].items()) {
    if (port["hostPort"].integer() > 0) return "a hostPort";
  }
  // The node would make the request, from its own network.
  for (const JsonView handler : {container["startupProbe"], container["livenessProbe"], container["readinessProbe"],
                                 container["lifecycle"]["postStart"], container["lifecycle"]["preStop"]}) {
    if (!handler["httpGet"]["host"].text().empty() || !handler["tcpSocket"]["host"].text().empty())
      return "a probe or a hook that names a host";
  }
  return context_beyond_baseline(container["securityContext"]);
}

std::string beyond_baseline(JsonView pod) {
  const JsonView spec = pod["spec"];
  for (const std::string field : {"hostNetwork", "hostPID", "hostIPC"}) {
    if (spec[field].is_true()) return field + ": true";
  }
  for (const JsonView volume : spec["volumes"].items()) {
    if (volume["hostPath"]) return "the hostPath volume " + quote(volume["name"].text());
  }
  for (const auto& [name, value] : pod["metadata"]["annotations"].entries()) {
    if (name.starts_with("container.apparmor.security.beta.kubernetes.io/") && value.text() == "unconfined")
      return "the annotation " + quote(name);
  }
  for (const JsonView container : manifests::containers_of(pod)) {
    if (const std::string found = container_beyond_baseline(container); !found.empty())
      return found + " in the container " + quote(container["name"].text());
  }
  return context_beyond_baseline(spec["securityContext"]);
}

}  // namespace

std::string declared_privilege(JsonView pod) {
  if (std::string found = beyond_baseline(pod); !found.empty()) return found;
  for (const JsonView container : manifests::containers_of(pod)) {
    const std::string_view name = container["name"].text();
    // By its status, it may have been started before its node's settings were changed.
    if (container["image"].text() == "host" || ContainerStatus{manifests::container_status(pod, name)}.is_host_program)
      return "a program of the host in the container " + quote(name);
  }
  if (!manifests::has_own_address(pod)) return "the host's network";
  const std::string priority_class = pod["spec"]["priorityClassName"].string();
  return manifests::system_priority(priority_class) ? "the priority class " + priority_class : "";
}

JsonView pod_in(const StoredObject& object) {
  if (const auto* revision = if_a<ControllerRevision>(&object)) return revision->pod_template.source;
  return object.kind.pod_in(JsonView{object.document});
}

}  // namespace podkeeper::coordinator
