#include "agent/requests/oci_config.h"

#include "agent/requests/seccomp.h"
#include "base/json_fields.h"
#include "manifests/values/capabilities.h"
#include "runtime/images/store.h"

namespace podkeeper::agent {
namespace {

// As in Kubernetes.
constexpr std::string_view kMaskedPaths =
    "/proc/acpi /proc/asound /proc/interrupts /proc/kcore /proc/keys /proc/latency_stats /proc/sched_debug /proc/scsi "
    "/proc/timer_list /proc/timer_stats /sys/devices/virtual/powercap /sys/firmware";
constexpr std::string_view kReadOnlyPaths = "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger";

json::array list_of(std::string_view text) {
  json::array list;
  for (const std::string_view word : words(text)) list.emplace_back(word);
  return list;
}

std::vector<std::string> capabilities_in(std::uint64_t mask) {
  std::vector<std::string> names;
  for (const std::string_view name : manifests::capability_names()) {
    if ((manifests::capability_mask(name).value() & mask) != 0) names.push_back("CAP_" + std::string{name});
  }
  return names;
}

json::value process_of(const runtime::StartRequest& request, const runtime::Identity& identity, std::uint64_t allowed) {
  const json::value held = to_json(capabilities_in(allowed));
  const json::value ambient = to_json(capabilities_in(allowed & request.privileges.ambient_capabilities));
  return {
      {"cwd", request.working_dir},
      {"noNewPrivileges", request.privileges.no_escalation},
      {"user", {{"uid", identity.user}, {"gid", identity.group}, {"additionalGids", to_json(identity.groups)}}},
      {"capabilities",
       {{"bounding", held}, {"effective", held}, {"permitted", held}, {"inheritable", ambient}, {"ambient", ambient}}}};
}

void add_name_files(const runtime::SandboxSpec& sandbox, const NodeFacts& node, std::vector<runtime::Mount>& binds) {
  for (const auto& [target, host_has_it] :
       {std::pair{"/etc/hosts", !node.name_files.hosts.empty()}, std::pair{"/etc/hostname", false},
        std::pair{"/etc/resolv.conf", !node.name_files.resolv_conf.empty()}}) {
    const std::string path = target;
    const auto is_in_the_way = [&](const runtime::Mount& mount) {
      return mount.target == path || (mount.read_only && mount.holds(path));
    };
    if (std::ranges::any_of(sandbox.mounts, is_in_the_way)) continue;
    const auto file_override = std::ranges::find(sandbox.file_overrides, path, &runtime::FileOverride::target);
    if (file_override != sandbox.file_overrides.end()) {
      binds.push_back({.source = file_override->source, .target = path, .read_only = sandbox.read_only_root});
    } else if (host_has_it) {
      binds.push_back({.source = path, .target = path, .read_only = true});
    }
  }
}

// The shim has mounted the inner volumes already, and made read-only what is to be.
std::vector<runtime::Mount> binds_of(const runtime::SandboxSpec& sandbox, const NodeFacts& node) {
  std::vector<runtime::Mount> binds;
  std::vector<runtime::Mount> mounts = sandbox.mounts_and_message();
  std::ranges::stable_sort(mounts, {}, [](const auto& mount) { return std::ranges::count(mount.target, '/'); });
  for (auto mount = mounts.begin(); mount != mounts.end(); ++mount) {
    if (std::any_of(mounts.begin(), mount, [&](const runtime::Mount& outer) { return outer.holds(mount->target); }))
      continue;
    binds.push_back({.source = sandbox.scratch + "/" + runtime::kBundleVolumes + mount->target,
                     .target = mount->target,
                     .read_only = mount->read_only});
  }
  add_name_files(sandbox, node, binds);
  return binds;
}

std::vector<std::string> file_systems(bool is_privileged) {
  const auto mount = [](std::string_view type, std::string_view target, const std::string& options) {
    return to_text({{"type", type}, {"source", type}, {"destination", target}, {"options", list_of(options)}});
  };
  const std::string inert = "nosuid nodev noexec";
  return {mount("proc", "/proc", inert),
          mount("tmpfs", "/dev", "nosuid mode=755 size=64m"),
          mount("devpts", "/dev/pts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"),
          mount("mqueue", "/dev/mqueue", inert),
          mount("sysfs", "/sys", is_privileged ? inert : inert + " ro"),
          mount("cgroup", "/sys/fs/cgroup", is_privileged ? inert : inert + " ro")};
}

}  // namespace

Result<runtime::ImageSpec> image_spec(const runtime::StartRequest& request, const runtime::Identity& identity,
                                      JsonView container, const Pod& pod, const NodeFacts& node) {
  const ImageAnswer& answer = pod.live.fetches.at(request.container).answer.value();
  const JsonView document = pod.document();
  const bool is_privileged = container["securityContext"]["privileged"].is_true();
  const std::uint64_t allowed = request.privileges.capabilities.value_or(UINT64_MAX) & node.capabilities;

  // It has the shim's network, host name and IPC, which are the pod's.
  json::object system{{"rootfsPropagation", "rslave"}};
  for (const std::string_view kind : {"mount", "cgroup", "pid"}) {
    if (kind != "pid" || !document["spec"]["hostPID"].is_true())
      array_at(system, "namespaces").push_back(json::object{{"type", kind}});
  }
  if (!is_privileged)
    system.insert({{"maskedPaths", list_of(kMaskedPaths)}, {"readonlyPaths", list_of(kReadOnlyPaths)}});
  if (wants_seccomp(document, container)) {
    auto filter = seccomp_filter(answer.seccomp_profile, capabilities_in(allowed));
    if (!filter) return filter.error();
    system["seccomp"] = std::move(*filter);
  }
  const json::value config{{"ociVersion", "1.0.2"},
                           {"root", {{"path", runtime::kBundleRoot}, {"readonly", request.sandbox.read_only_root}}},
                           {"linux", std::move(system)}};
  return runtime::ImageSpec{
      .folder = runtime::ImageStore{node.state.images()}.folder(answer.image.id),
      .layer = node.state.layer(pod.uid(), request.container, request.run),
      .config = to_text(config),
      .process = to_text(process_of(request, identity, allowed)),
      .file_systems = file_systems(is_privileged),
      .binds = binds_of(request.sandbox, node),
      .has_all_devices = is_privileged,
      .writable = request.sandbox.read_only_root ? answer.image.volumes : std::vector<std::string>{},
      .shares_processes = pod.view().shares_process_namespace()};
}

}  // namespace podkeeper::agent
