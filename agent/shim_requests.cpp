#include "agent/shim_requests.h"

#include "manifests/quantity.h"
#include "manifests/signals.h"

namespace podkeeper::agent {
namespace {

constexpr const char* kDefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
// The kernel takes no longer argument or variable, and variables that quote each other can grow without bound.
constexpr std::size_t kLongestExpansion = 128U << 10U;

JsonView container_at(const Pod& pod, std::size_t index) {
  return JsonView{pod.manifest.document}["spec"]["containers"].items().at(index);
}

manifests::Quantity amount(JsonView quantity) {
  return manifests::Quantity::parse(quantity.text()).value_or(manifests::Quantity{});
}

std::vector<runtime::CgroupSetting> cgroup_settings(JsonView resources, const LaunchContext& context) {
  std::vector<runtime::CgroupSetting> settings;
  if (context.enforces_cpu) {
    // The kubelet's own linear scale, by which pods share a busy processor.
    constexpr std::int64_t kMostMillis = 100'000'000;
    const std::int64_t request = std::min(amount(resources["requests"]["cpu"]).millis(), kMostMillis);
    const std::int64_t shares = std::clamp<std::int64_t>(request * 1024 / 1000, 2, 262144);
    settings.push_back({"cpu.weight", std::to_string(1 + (shares - 2) * 9999 / 262142)});
    if (const std::int64_t limit = std::min(amount(resources["limits"]["cpu"]).millis(), kMostMillis); limit > 0) {
      settings.push_back({"cpu.max", std::to_string(std::max<std::int64_t>(limit * 100, 1000)) + " 100000"});
    }
  }
  if (context.enforces_memory) {
    settings.push_back({"memory.oom.group", "1"});
    if (const std::int64_t limit = amount(resources["limits"]["memory"]).units(); limit > 0) {
      settings.push_back({"memory.max", std::to_string(limit)});
      settings.push_back({"memory.swap.max", "0"});
    }
  }
  return settings;
}

// With the port's name looked up, if the container has such a port.
json::value resolved_http_get(JsonView container, JsonView http_get) {
  json::value resolved = http_get.value();
  for (const JsonView port : container["ports"].items()) {
    if (port["name"] && port["name"].value() == http_get["port"].value())
      resolved.as_object()["port"] = port["containerPort"].value();
  }
  return resolved;
}

}  // namespace

std::string expand_variables(std::string_view text, const Variables& variables) {
  std::string expanded;
  const auto after_last_close = text.size() - (text.rfind(')') + 1);
  while (!text.empty() && expanded.size() <= kLongestExpansion) {
    std::size_t length = 1;
    if (text.starts_with("$$")) {
      expanded += '$';
      length = 2;
    } else if (text.starts_with("$(") && text.size() > after_last_close) {
      length = text.find(')') + 1;
      const auto found = variables.find(text.substr(2, length - 3));
      expanded += found == variables.end() ? text.substr(0, length) : found->second;
    } else {
      expanded += text.front();
    }
    text.remove_prefix(length);
  }
  return expanded;
}

runtime::StartRequest start_request(const Pod& pod, const StartContainer& start, const LaunchContext& context) {
  const JsonView container = container_at(pod, start.container);
  const ContainerSpec& spec = pod.spec.containers[start.container];
  runtime::StartRequest request{
      .container = spec.name,
      .run = start.run,
      .working_dir = container["workingDir"].text().empty() ? "/" : container["workingDir"].string(),
      .log = {context.state.logs(pod.uid, spec.name), context.settings.log_max_bytes, context.settings.log_max_files},
      .stop_signal = manifests::signal_number(spec.stop_signal).value_or(SIGTERM),
      .grace = pod.spec.grace};
  if (!pod.cgroups.empty()) {
    request.cgroup = pod.cgroups.at(start.container);
    request.cgroup_settings = cgroup_settings(container["resources"], context);
  }

  Variables variables;
  for (const JsonView variable : container["env"].items()) {
    variables.insert_or_assign(variable["name"].string(), expand_variables(variable["value"].text(), variables));
  }
  for (const JsonView words : {container["command"], container["args"]}) {
    for (const JsonView word : words.items()) request.argv.push_back(expand_variables(word.text(), variables));
  }
  // These stand in for an image's own environment, which expansion does not see.
  variables.insert({{"PATH", kDefaultPath}, {"HOSTNAME", context.host_name}, {"HOME", context.home}});
  for (const auto& [name, value] : variables)
    request.environment.push_back(std::string{name}.append("=").append(value));
  return request;
}

runtime::StopRequest stop_request(const Pod& pod, const StopContainer& stop, const LaunchContext& context) {
  runtime::StopRequest request{pod.spec.containers[stop.container].name, stop.run, stop.times};
  if (!stop.run_pre_stop) return request;
  const JsonView container = container_at(pod, stop.container);
  const JsonView hook = container["lifecycle"]["preStop"];
  if (hook["exec"]) {
    request.pre_stop = {.argv = hook["exec"]["command"].strings()};
  } else {
    // Made by a child of the shim, so that the request outlives the agent like any other hook.
    request.pre_stop = {
        .argv = {context.own_program, "http-hook"},
        .helper_environment = {kHttpHookVariable + ("=" + to_text(resolved_http_get(container, hook["httpGet"])))}};
  }
  return request;
}

}  // namespace podkeeper::agent
