#include "tests/support/real_node.h"

#include <csignal>

#include "base/text.h"
#include "runtime/process/cgroup_root.h"
#include "runtime/process/mount_points.h"

namespace podkeeper::testing {

RealNode::RealNode(const Path& parent)
    : folder_{parent}, cgroup_{must(runtime::Cgroup::create(must(runtime::own_cgroup()) / folder_.path().filename()))} {
  must(make_directories(manifests(), 0755));
  configure("");
}

RealNode::~RealNode() {
  agent_.reset();
  cgroup_.kill();
  await("the test's cgroup to empty", [this] { return !cgroup_.populated(); });
  std::ignore = cgroup_.remove();
  runtime::release_mount_point("/dev/termination-log");
}

Argv RealNode::command(Argv words) const {
  words.insert(words.begin(), program);
  words.insert(words.begin() + 1, {"--state-dir", state(), "--config", path("config.yaml")});
  return words;
}

std::string RealNode::cgroup_setting() const {
  return cgroup_.path().lexically_relative(must(runtime::cgroup2_mount_point()));
}

void RealNode::configure(const std::string& settings) const {
  std::string text = settings;
  if (settings.find("evictionHard") == std::string::npos) text += "\nevictionHard: {}\n";
  // Most tests that remove a file are not about the wait that follows.
  if (settings.find("manifestRemovalDelay") == std::string::npos) text += "\nmanifestRemovalDelay: 0s\n";
  write_text(path("config.yaml"), text);
}

void RealNode::launch(Argv argv, Argv environment) {
  argv.insert(argv.end(), {"--node-name", node_name, "--cgroup-root", cgroup_setting()});
  if (!network.empty()) argv.insert(argv.begin(), {"nsenter", "--net=" + network.native()});
  if (!var_log.empty()) {
    must(make_directories(var_log, 0755));
    argv.insert(argv.begin(), {"unshare", "--mount", "--propagation=slave", "sh", "-c",
                               R"(mount --bind "$0" /var/log && exec "$@")", var_log});
  }
  if (!boot_id.empty()) {
    argv.insert(argv.begin(), {"unshare", "--mount", "--propagation=slave", "sh", "-c",
                               R"(mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@")", boot_id});
  }
  earlier_logs_ = agent_log();
  agent_.emplace(argv, std::move(environment));
  await("the agent to answer", [this] {
    if (agent().has_exited()) throw std::runtime_error{"the agent exited: " + agent().err()};
    return path_exists(state() / "agent.sock") && cli({"get", "pods"}).code == 0;
  });
}

void RealNode::start_agent(Argv environment) {
  launch(command({"agent", "--manifests", manifests()}), std::move(environment));
}

void RealNode::start_foreground(const Path& directory) { launch(command({"run", directory})); }

void RealNode::kill_agent() {
  agent().signal(SIGKILL);
  agent().wait();
}

Argv RealNode::puppet(const std::string& name, Argv options) const {
  options.insert(options.begin(), {built("puppet"), path("journal"), name});
  return options;
}

int RealNode::run_pod(const PodBuilder& pod) const {
  write(pod);
  await_status(pod.name(), "Running");
  return pod.program() != built("puppet") ? 0 : await_event(pod.name() + " start").pid;
}

std::string RealNode::output(Argv words) const {
  const Finished finished = cli(std::move(words));
  if (finished.code != 0) throw std::runtime_error{"the command failed: " + finished.err};
  return finished.out;
}

json::value RealNode::document(Argv words) const {
  words.insert(words.end(), {"-o", "json"});
  return must(parse_json(output(std::move(words))));
}

std::string RealNode::field(const std::string& pod, const std::string& path) const {
  const json::value found = parse_json(cli({"get", "pod", pod, "-o", "json"}).out).value_or({});
  return at_path(found, path).spelling();
}

std::string RealNode::status(const std::string& pod) const {
  const std::string row = cli({"get", "pod", pod, "--no-headers"}).out;
  return row.empty() ? "" : std::string{words(row).at(2)};
}

void RealNode::await_status(const std::string& pod, const std::string& wanted) const {
  await(pod + " to be " + quote(wanted), [&] { return status(pod) == wanted; });
}

void RealNode::await_field(const std::string& pod, const std::string& path, const std::string& wanted) const {
  await(path + " of " + pod + " to be " + quote(wanted), [&] { return field(pod, path) == wanted; });
}

void RealNode::await_ready(const std::string& pod) const {
  await(pod + " to be ready", [&] {
    const json::value conditions = parse_json(field(pod, "status.conditions")).value_or({});
    return JsonView{conditions}.item_with("type", "Ready")["status"].text() == "True";
  });
}

void RealNode::await_output(const Argv& words, const std::string& part) const {
  await(quote(part) + " from " + join(words, " "), [&] { return cli(words).out.find(part) != std::string::npos; });
}

Journal::Entry RealNode::await_event(const std::string& event, int count) const {
  await(event, [&] { return journal().count(event) >= count; });
  return journal().last(event);
}

std::vector<int> RealNode::shim_pids() const {
  std::vector<int> pids;
  const std::string list = read_file(cgroup_.path() / "shims/cgroup.procs").value_or("");
  for (const std::string_view pid : words(list)) pids.push_back(static_cast<int>(parse_integer(pid).value()));
  return pids;
}

int RealNode::network_pid() const {
  for (const int pid : shim_pids()) {
    if (read_file("/proc/" + std::to_string(pid) + "/comm").value_or("").starts_with("podkeeper-net")) return pid;
  }
  throw std::runtime_error{"podkeeper-network is not running"};
}

std::vector<std::string> RealNode::leftovers() const {
  std::vector<std::string> found;
  for (const std::string& name : must(list_directory(cgroup_.path()))) {
    if (name != "shims" && is_directory(cgroup_.path() / name)) found.push_back("cgroup " + name);
  }
  if (cgroup_.populated()) found.emplace_back("processes");
  return found;
}

}  // namespace podkeeper::testing
