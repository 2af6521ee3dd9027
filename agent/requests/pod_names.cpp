#include "agent/requests/pod_names.h"

#include <fmt/core.h>

namespace podkeeper::agent {
namespace {

constexpr std::size_t kLongestLabel = 63;
constexpr std::size_t kMostServers = 3;

struct ResolverSettings {
  std::vector<std::string> servers;
  std::vector<std::string> searches;
  std::vector<std::string> options;

  static ResolverSettings parse(std::string_view text) {
    ResolverSettings settings;
    for (const std::string_view line : split(text, '\n')) {
      const auto parts = words(line.substr(0, line.find_first_of("#;")));
      if (parts.size() < 2) continue;
      if (parts[0] == "nameserver") settings.servers.emplace_back(parts[1]);
      if (parts[0] == "search" || parts[0] == "domain") settings.searches.assign(parts.begin() + 1, parts.end());
      if (parts[0] == "options") settings.options.insert(settings.options.end(), parts.begin() + 1, parts.end());
    }
    std::erase(settings.searches, ".");
    return settings;
  }

  void add(JsonView config) {
    for (const auto& [list, field] : {std::pair{&servers, "nameservers"}, std::pair{&searches, "searches"}}) {
      for (const std::string& item : config[field].strings()) {
        if (std::ranges::count(*list, item) == 0) list->push_back(item);
      }
    }
    for (const JsonView option : config["options"].items()) {
      const std::string name = option["name"].string();
      const std::string written = option["value"].text().empty() ? name : name + ":" + option["value"].string();
      if (std::ranges::any_of(written, [](unsigned char letter) { return letter <= ' '; })) continue;
      std::erase_if(options, [&](const std::string& old) { return split(old, ':').front() == name; });
      options.push_back(written);
    }
  }

  std::string text() const {
    std::string lines = searches.empty() ? "" : "search " + join(searches, " ") + "\n";
    for (std::size_t index = 0; index < std::min(servers.size(), kMostServers); ++index)
      lines += fmt::format("nameserver {}\n", servers[index]);
    return options.empty() ? lines : lines + "options " + join(options, " ") + "\n";
  }
};

// Absent if the host's will do.
std::optional<ResolverSettings> resolver_settings(const Pod& pod, const PodInputs& inputs) {
  const JsonView spec = pod.spec_document();
  const NetworkView& network = inputs.network;
  const std::string_view policy = spec["dnsPolicy"].text();
  const bool is_served =
      network.range && (pod.spec.has_own_address || (network.status && network.status->serves_names));
  const bool is_cluster_first = is_served && (policy == "ClusterFirstWithHostNet" ||
                                              (policy == "ClusterFirst" && !spec["hostNetwork"].is_true()));
  if (!is_cluster_first && !pod.spec.has_own_address && !spec["dnsConfig"]) return std::nullopt;

  const ResolverSettings host = ResolverSettings::parse(inputs.node.name_files.resolv_conf);
  ResolverSettings settings = policy == "None" ? ResolverSettings{} : host;
  // The host's server may be on its loopback, which is not the pod's.
  if (policy != "None" && is_served && (is_cluster_first || pod.spec.has_own_address))
    settings.servers = {runtime::gateway_of(*network.range).text()};
  if (is_cluster_first) {
    const std::string& domain = network.cluster_network.domain;
    settings.searches.insert(settings.searches.begin(), {pod.spec.key.ns + ".svc." + domain, "svc." + domain, domain});
    settings.options = {"ndots:5"};
  }
  settings.add(spec["dnsConfig"]);
  // So that a program of the host loses only the cluster's names if ours should be down.
  if (is_cluster_first && !pod.spec.has_own_address)
    settings.servers.insert(settings.servers.end(), host.servers.begin(), host.servers.end());
  return settings;
}

// systemd-resolved and mDNS would answer without a look at resolv.conf. Empty if the host uses neither.
std::string without_other_resolvers(std::string_view nsswitch) {
  std::vector<std::string> lines;
  bool has_changed = false;
  for (const std::string_view line : split(nsswitch, '\n')) {
    const bool is_in_the_way = trim(line).starts_with("hosts:") &&
                               (line.find("resolve") != std::string::npos || line.find("mdns") != std::string::npos);
    const bool knows_own_name = line.find("myhostname") != std::string::npos;
    lines.emplace_back(!is_in_the_way ? line : (knows_own_name ? "hosts: files dns myhostname" : "hosts: files dns"));
    has_changed = has_changed || is_in_the_way;
  }
  return has_changed ? join(lines, "\n") : "";
}

std::string short_name_of(const Pod& pod, const NodeFacts& node) {
  std::string name = pod.spec_document()["hostname"].string();
  if (name.empty()) name = pod.listed_name(node.name).substr(0, kLongestLabel);
  return name.substr(0, name.find_last_not_of(".-") + 1);
}

// Empty without a subdomain.
std::string full_name_of(const Pod& pod, const PodInputs& inputs) {
  const std::string_view subdomain = pod.spec_document()["subdomain"].text();
  return subdomain.empty() ? ""
                           : fmt::format("{}.{}.{}.svc.{}", short_name_of(pod, inputs.node), subdomain, pod.spec.key.ns,
                                         inputs.network.cluster_network.domain);
}

// Empty if the host's will do.
std::string hosts_file(const Pod& pod, const PodInputs& inputs) {
  const JsonView spec = pod.spec_document();
  // A container of an image gets a copy even then, since it may add to the file.
  if (!pod.spec.has_own_address && !spec["hostAliases"])
    return pod.spec.has_image() ? inputs.node.name_files.hosts : "";
  std::string text = inputs.node.name_files.hosts + "\n";
  if (pod.spec.has_own_address) {
    const std::string names = spec["hostnameOverride"].text().empty()
                                  ? full_name_of(pod, inputs) + " " + short_name_of(pod, inputs.node)
                                  : spec["hostnameOverride"].string();
    text = fmt::format("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n{}\t{}\n",
                       pod.record().address, trim(names));
  }
  for (const JsonView alias : spec["hostAliases"].items())
    text += fmt::format("{}\t{}\n", alias["ip"].text(), join(alias["hostnames"].strings(), " "));
  return text;
}

}  // namespace

std::string host_name_of(const Pod& pod, const PodInputs& inputs) {
  const JsonView spec = pod.spec_document();
  if (!spec["hostnameOverride"].text().empty()) return spec["hostnameOverride"].string();
  return spec["setHostnameAsFQDN"].is_true() && spec["subdomain"] ? full_name_of(pod, inputs)
                                                                  : short_name_of(pod, inputs.node);
}

std::vector<runtime::FileOverride> file_overrides_for(const Pod& pod, const PodInputs& inputs) {
  std::vector<runtime::FileOverride> file_overrides;
  const auto add = [&](const std::string& name, std::string content) {
    if (!content.empty())
      file_overrides.push_back({inputs.node.state.file_override(pod.uid(), name), "/etc/" + name, std::move(content)});
  };
  if (const auto settings = resolver_settings(pod, inputs)) {
    add("resolv.conf", settings->text());
    add("nsswitch.conf", without_other_resolvers(inputs.node.name_files.nsswitch));
  } else if (pod.spec.has_image()) {
    add("resolv.conf", inputs.node.name_files.resolv_conf);
  }
  add("hosts", hosts_file(pod, inputs));
  if (pod.spec.has_own_address) add("hostname", host_name_of(pod, inputs) + "\n");
  return file_overrides;
}

}  // namespace podkeeper::agent
