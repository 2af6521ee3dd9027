#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <fmt/core.h>

#include "agent/directory/directory_watch.h"
#include "agent/startup.h"
#include "api/kube/paths.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/coordinator_client.h"
#include "cli/commands/commands.h"
#include "cli/commands/doctor_network.h"
#include "cli/commands/unread_folders.h"
#include "manifests/yaml/secrecy.h"
#include "runtime/images/image_importer.h"
#include "systemd/logind_config.h"
#include "systemd/manager.h"

namespace podkeeper::cli {
namespace {

void check_kernel(Findings& findings) {
  utsname names{};
  ::uname(&names);
  const std::string_view release = names.release;
  const auto parts = split(release.substr(0, release.find_first_not_of("0123456789.")), '.');
  const std::pair version{parse_integer(parts.front()).value_or(0),
                          parts.size() > 1 ? parse_integer(parts[1]).value_or(0) : 0};
  if (version >= std::pair<std::int64_t, std::int64_t>{5, 14}) return Findings::ok(fmt::format("Linux {}", release));
  findings.fail(fmt::format("Linux {} cannot kill a whole cgroup at once", release), "Install Linux 5.14 or later.");
}

void check_cgroups(const NodeStatus* node) {
  constexpr std::string_view kFix = "Boot with systemd.unified_cgroup_hierarchy=1, and run the agent as root.";
  const auto mount = runtime::cgroup2_mount_point();
  if (!mount)
    return Findings::warn(mount.error().message + ", so pods are tracked by process group and have no limits", kFix);
  if (node != nullptr && !node->cgroup_error.empty())
    return Findings::warn(node->cgroup_error + ", so pods have no limits", kFix);
  const std::string available = read_file(*mount / "cgroup.controllers").value_or("");
  std::vector<std::string_view> missing;
  if (node != nullptr ? !node->enforces_cpu : !has_word(available, "cpu")) missing.emplace_back("cpu");
  if (node != nullptr ? !node->enforces_memory : !has_word(available, "memory")) missing.emplace_back("memory");
  if (missing.empty()) return Findings::ok("cgroup v2, with the cpu and memory controllers");
  Findings::warn(join(missing, " and ") + " limits are not enforced: cgroup v2 offers no controller for them", kFix);
}

void check_lock(Findings& findings, const NodeStatus* node, Duration budget) {
  if (node != nullptr && node->lock.held) {
    if (node->lock.problem.empty())
      return Findings::ok("a power-off waits up to " + format_duration(budget) + " for the pods");
    return Findings::warn(
        node->lock.problem,
        "Fix it, and run `systemctl kill -s HUP systemd-logind`. Until then pods finish stopping with the unit.");
  }
  if (!systemd::booted_with_systemd()) {
    return Findings::warn("systemd does not run this machine, so nothing makes a power-off wait for the pods",
                          "Run `podkeeper shutdown start` before you power off.");
  }
  if (node != nullptr && !node->lock.problem.empty()) {
    return findings.fail("no shutdown lock: " + node->lock.problem,
                         "Install dbus, and run `systemctl start dbus systemd-logind`.");
  }
  const auto settings = systemd::delay_settings();
  if (!settings.empty() && settings.back().limit < budget &&
      settings.back().file.filename().native() > systemd::kOurDropIn) {
    Findings::warn(
        settings.back().file.native() + " limits a shutdown's delay to " + format_duration(settings.back().limit),
        "Raise InhibitDelayMaxSec there to " + format_duration(budget) + ".");
  }
}

void check_directory(Findings& findings, const Path& directory) {
  struct stat info{};
  if (::stat(directory.c_str(), &info) != 0)
    return findings.fail(os_error("read", directory).message, "Create the directory, or set staticPodPath.");
  if ((info.st_mode & S_IWOTH) != 0)
    return findings.fail(directory.native() + " is world-writable, so any user can run a pod", "Run chmod o-w on it.");
  Findings::ok("manifests are read from " + directory.native());
}

void check_secrets(const Path& settings_path, const agent::SettingsFile& file, const Path& directory) {
  std::vector<Path> exposed = agent::exposed_secrets(settings_path, file);
  const agent::ManifestListing listing =
      agent::list_manifests(directory, file.settings.recursive_manifests).value_or({});
  for (const std::string& name : listing.files) {
    const Path path = directory / name;
    if (manifests::is_readable_by_all(path) &&
        manifests::parse_manifests(read_file(path, manifests::kLargestFile).value_or("")).may_hold_secret())
      exposed.push_back(path);
  }
  for (const Path& path : exposed)
    Findings::warn(path.native() + " holds a secret, and is readable by other users",
                   "Run chmod 600 on it, or chmod 700 on its folder.");
}

// Does nothing on a machine without a coordinator.
void check_nodes(Findings& findings, const Result<json::value>& list, const StateDir& state) {
  // A joined node does not use its own database.
  if (!list && list.error().is(ErrorKind::kNotRunning) && path_exists(state.own_pin()) &&
      !path_exists(state.membership()))
    findings.fail("this machine's coordinator does not answer",
                  "Start it. If it refuses to, `journalctl -u podkeeper-coordinator` says what to do.");
  if (!list) return;
  bool are_all_ready = true;
  for (const JsonView node : JsonView{*list}["items"].items()) {
    const std::string name = node["metadata"]["name"].string();
    const JsonView ready = node["status"]["conditions"].item_with("type", "Ready");
    are_all_ready = are_all_ready && ready["status"].text() == "True";
    if (ready["status"].text() == "Unknown") {
      findings.fail("the node " + name + " is silent, so it is not known whether its pods run",
                    "Start its machine or its agent. If it is off for good, run `podkeeper delete node " + name + "`.");
    } else if (ready["status"].text() == "False") {
      Findings::warn("the node " + name + " is not Ready: " + ready["reason"].string(),
                     "See `podkeeper describe node " + name + "`.");
    }
  }
  if (are_all_ready && !JsonView{*list}["items"].items().empty()) Findings::ok("every node is Ready");
}

void check_disk(Findings& findings, const Path& state) {
  constexpr std::uint64_t kMebibyte = 1U << 20U;
  struct statvfs disk{};
  if (::statvfs(state.c_str(), &disk) != 0) return;
  const std::uint64_t free = disk.f_bavail * disk.f_frsize / kMebibyte;
  const std::string what = fmt::format("{} has {} MiB free", state.native(), free);
  if ((disk.f_flag & ST_RDONLY) != 0)
    return findings.fail(state.native() + " is read-only", "Mount it writable; until then no new pod starts.");
  free >= 100 ? Findings::ok(what)
              : Findings::warn(what, "Free some space: on a full disk logs are dropped and no new pod starts.");
}

// Only this check notices a share that is not in /etc/fstab and is not mounted.
void check_shared_root(const Path& root) {
  struct stat own{};
  struct stat top{};
  if (root.empty() || ::stat(root.c_str(), &own) != 0 || ::stat("/", &top) != 0 || own.st_dev != top.st_dev) return;
  Findings::warn("sharedVolumeRoot " + root.native() + " is on the root disk, which no other machine sees",
                 "Mount the shared file system there, and list it in /etc/fstab.");
}

void check_selinux() {
  if (read_file("/sys/fs/selinux/enforce").value_or("") != "1") return;
  Findings::warn(
      "SELinux is enforcing, and podkeeper is untested under it: it brings no policy, labels no volume or image, and "
      "gives containers no SELinux context of their own",
      "If a pod, a volume or the network fails with \"Permission denied\", look in `ausearch -m avc -ts recent`.");
}

void check_image_tools() {
  const auto present = runtime::require_image_tools({"crun", "skopeo", "umoci"});
  present ? Findings::ok("crun, skopeo and umoci are installed")
          : Findings::warn(present.error().message, "Programs of the host run without them.");
}

void check_plan(const shutdown::Plan& plan) {
  std::vector<std::string> cut;
  for (const shutdown::Member& member : plan.members()) {
    if (member.cut_short()) cut.push_back(member.name);
  }
  if (cut.empty()) return Findings::ok("every pod's grace period fits the shutdown budget");
  Findings::warn("a shutdown may cut short " + join(cut, ", "),
                 "See `podkeeper shutdown plan`, and raise the budget in the settings.");
}

}  // namespace

Outcome doctor(const Arguments& arguments) {
  Findings findings;
  const auto reply = AgentClient::ask(arguments.state, Verb::kPlanShutdown);
  const NodeStatus* node = reply ? &reply->node : nullptr;
  const agent::SettingsFile file = agent::read_settings(arguments.config);

  check_kernel(findings);
  check_selinux();
  check_cgroups(node);
  for (const char* name : {"podkeeper-shim", "podkeeper-coordinator", "podkeeper-network"}) {
    if (const auto program = agent::find_program(name); !program) findings.fail(program.error().message, "");
  }
  check_image_tools();
  if (!has_errors(file.diagnostics)) Findings::ok("the settings are valid");
  for (const manifests::Diagnostic& diagnostic : file.diagnostics)
    findings.file_problem({arguments.config, diagnostic}, "Fix the file, and run `systemctl restart podkeeper`.");
  const Path directory = node != nullptr ? Path{node->manifests} : file.settings.manifests;
  check_directory(findings, directory);
  for (const auto& [problem, remedy] : find_unread_folders(directory, arguments.state)) Findings::warn(problem, remedy);
  check_secrets(arguments.config, file, directory);
  check_disk(findings, arguments.state.root);
  check_shared_root(file.settings.shared_volume_root);
  reply ? Findings::ok("the agent is running") : findings.fail(reply.error().message, "");
  const Duration budget = node != nullptr ? node->budget : file.settings.shutdown.budget;
  check_lock(findings, node, budget);
  if (const auto problem = systemd::job_timeout_problem(budget)) Findings::warn(*problem, systemd::kJobTimeoutRemedy);
  const auto nodes = CoordinatorClient{arguments.state}.ask({.path = api::object_path({"Node"})}, kShortTimeout);
  check_nodes(findings, nodes, arguments.state);
  if (node == nullptr) return 1;

  if (node->cluster_problem.empty()) Findings::ok("the coordinator is reached");
  if (!node->cluster_problem.empty() && node->is_in_cluster)
    findings.fail(node->cluster_problem,
                  "Pods keep running. See `systemctl status podkeeper-coordinator` on its machine.");
  check_network(findings, *node, nodes.value_or({}));
  if (node->shutting_down)
    Findings::warn("the node is shut down, so no pod starts", "Run `podkeeper shutdown cancel`.");
  if (node->memory_pressure)
    Findings::warn("the node is short of memory, so pods are evicted", "Give pods limits, or lower evictionHard.");
  if (node->disk_pressure)
    Findings::warn("the node is short of disk, so pods may be evicted", "Free some space, or lower evictionHard.");
  for (const agent::FileProblem& problem : node->problems) {
    if (problem.file != arguments.config || std::ranges::count(file.diagnostics, problem.diagnostic) == 0)
      findings.file_problem(problem, "Fix the file; its last good version runs meanwhile.");
  }
  for (const agent::PendingRemoval& removal : node->removals)
    Findings::warn(removal.object.describe() + ": " + removal.explanation(),
                   "Put its file back, or end the wait with `podkeeper delete`.");
  check_plan(reply->plan.value_or(shutdown::Plan{}));
  return findings.failed() ? 1 : 0;
}

}  // namespace podkeeper::cli
