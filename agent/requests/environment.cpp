#include "agent/requests/environment.h"

#include <fmt/core.h>

#include "agent/requests/api_access.h"
#include "agent/requests/downward_api.h"

namespace podkeeper::agent {
namespace {

// The kernel takes no longer argument or variable, and variables that quote each other can grow without bound.
constexpr std::size_t kLongestExpansion = 128U << 10U;

// `reference` names an object, and may name one key of it. `name_of` gives the variable for each key taken.
Result<void> take_values(const ObjectKey& object, JsonView reference, const ConfigStore& config,
                         const std::function<std::string(const std::string&)>& name_of, Environment& environment) {
  const bool optional = reference["optional"].is_true();
  const auto found = config.find(object, optional);
  if (!found) return found.error();
  if (*found == nullptr) return {};
  const ConfigData& data = **found;
  const std::string_view wanted = reference["key"].text();
  bool taken = false;
  for (const auto& [key, value] : data.values) {
    if (data.binary_keys.contains(key) || (!wanted.empty() && key != wanted)) continue;
    if (auto set = environment.set(name_of(key), value); !set) return set;
    if (object.traits().is_secret) environment.secrets.insert(value);
    taken = true;
  }
  if (taken || optional || wanted.empty()) return {};
  return missing_key(object, data, wanted);
}

std::string variable_name(std::string name) {
  std::ranges::replace(name, '-', '_');
  return upper_case(name);
}

// WEB_SERVICE_HOST and the like.
void add_service_variables(const api::Service& service, Variables& variables) {
  if (service.address.empty()) return;
  const std::string name = variable_name(service.key.name);
  variables[name + "_SERVICE_HOST"] = service.address;
  for (const api::ServicePort& port : service.ports) {
    const std::string number = std::to_string(port.port);
    const std::string url = fmt::format("{}://{}:{}", lower_case(port.protocol), service.address, number);
    const std::string link = fmt::format("{}_PORT_{}_{}", name, number, port.protocol);
    // The first two are thus of the first port.
    variables.insert({{name + "_SERVICE_PORT", number},
                      {name + "_PORT", url},
                      {link, url},
                      {link + "_PROTO", lower_case(port.protocol)},
                      {link + "_PORT", number},
                      {link + "_ADDR", service.address}});
    if (!port.name.empty()) variables[fmt::format("{}_SERVICE_PORT_{}", name, variable_name(port.name))] = number;
  }
}

// For the Services of its namespace, and for the API.
Variables service_variables(const Pod& pod, const PodInputs& inputs) {
  Variables variables;
  if (const auto service = api_service_for(pod, inputs)) add_service_variables(*service, variables);
  if (pod.spec_document()["enableServiceLinks"].value() == false) return variables;
  for (const auto& [key, service] : inputs.network.services) {
    if (key.ns == pod.spec.key.ns && key != api::api_service_key()) add_service_variables(service, variables);
  }
  return variables;
}

}  // namespace

Result<Environment> resolve_environment(JsonView container, const Pod& pod, const PodInputs& inputs) {
  Environment environment{service_variables(pod, inputs)};
  const auto take = [&](JsonView config_map, JsonView secret, const auto& name_of) {
    const JsonView reference = secret ? secret : config_map;
    return take_values({secret ? "Secret" : "ConfigMap", pod.spec.key.ns, reference["name"].string()}, reference,
                       inputs.config, name_of, environment);
  };
  for (const JsonView source : container["envFrom"].items()) {
    const auto prefixed = [&](const std::string& key) { return source["prefix"].string() + key; };
    if (const auto taken = take(source["configMapRef"], source["secretRef"], prefixed); !taken) return taken.error();
  }
  for (const JsonView variable : container["env"].items()) {
    const std::string name = variable["name"].string();
    const JsonView source = variable["valueFrom"];
    if (source["configMapKeyRef"] || source["secretKeyRef"]) {
      const auto named = [&](const std::string& /*key*/) { return variable["name"].string(); };
      if (const auto taken = take(source["configMapKeyRef"], source["secretKeyRef"], named); !taken)
        return taken.error();
      continue;
    }
    const Result<std::string> value = source ? downward_value(source, pod, container["name"].text(), inputs.node)
                                             : expand_variables(variable["value"].text(), environment.variables);
    if (!value) return value.error();
    if (const auto set = environment.set(name, *value); !set) return set.error();
  }
  return environment;
}

Result<std::vector<std::string>> expand_words(JsonView words, const Variables& variables) {
  std::vector<std::string> expanded;
  std::size_t size = 0;
  for (const JsonView word : words.items()) {
    size += expanded.emplace_back(expand_variables(word.text(), variables)).size();
    if (size > kLargestEnvironment) return environment_too_large();
  }
  return expanded;
}

Variables literal_variables(JsonView container) {
  Variables variables;
  for (const JsonView variable : container["env"].items())
    variables.insert_or_assign(variable["name"].string(), variable["value"].string());
  return variables;
}

std::string expand_variables(std::string_view text, const Variables& variables) {
  std::string expanded;
  // Found once, so that a text full of unclosed references is not searched again for each.
  const auto last_close = text.rfind(')');
  const auto after_last_close = last_close == std::string_view::npos ? text.size() : text.size() - last_close - 1;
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

}  // namespace podkeeper::agent
