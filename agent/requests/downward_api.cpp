#include "agent/requests/downward_api.h"

#include <fmt/core.h>

namespace podkeeper::agent {
namespace {

// With Go's escapes.
std::string quoted_value(std::string_view text) {
  constexpr std::string_view kSpecial = "\a\b\f\n\r\t\v\\\"";
  constexpr std::string_view kEscapes = "abfnrtv\\\"";
  std::string quoted = "\"";
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (const auto special = kSpecial.find(character); special != std::string_view::npos) {
      quoted += {'\\', kEscapes[special]};
    } else {
      quoted += byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string{character};
    }
  }
  return quoted + '"';
}

std::string listing(JsonView map) {
  auto entries = map.entries();
  std::ranges::sort(entries, {}, [](const auto& entry) { return entry.first; });
  std::vector<std::string> lines;
  lines.reserve(entries.size());
  for (const auto& [key, value] : entries) lines.push_back(std::string{key} + "=" + quoted_value(value.text()));
  return join(lines, "\n");
}

std::string field_value(std::string_view path, const Pod& pod, const NodeFacts& node) {
  const JsonView document = pod.document();
  if (path == "metadata.name") return pod.listed_name(node.name);
  if (path == "metadata.namespace") return pod.spec.key.ns;
  if (path == "metadata.uid") return pod.uid();
  if (path == "spec.nodeName" || path == "spec.host") return node.name;
  if (path.starts_with("status.podIP")) return pod.reached_at(node.address);
  if (path.starts_with("status.")) return node.address;
  if (path == "spec.serviceAccountName") {
    for (const char* field : {"serviceAccountName", "serviceAccount"}) {
      if (!document["spec"][field].text().empty()) return document["spec"][field].string();
    }
    return "default";
  }
  const JsonView map = document["metadata"][path.starts_with("metadata.labels") ? "labels" : "annotations"];
  const auto pieces = split(path, '\'');
  return pieces.size() == 1 ? listing(map) : map[pieces[1]].string();
}

Result<std::string> resource_value(JsonView reference, const Pod& pod, std::string_view name, const NodeFacts& node) {
  if (const std::string_view named = reference["containerName"].text(); !named.empty()) name = named;
  const auto container = std::ranges::find(pod.spec.containers, name, &ContainerSpec::name);
  if (container == pod.spec.containers.end()) return Error{"resourceFieldRef: there is no container " + quote(name)};

  const std::string_view resource = reference["resource"].text();
  if (resource.find("hugepages") != std::string_view::npos) return std::string{"0"};
  const bool is_cpu = resource.ends_with(".cpu");
  const auto member =
      is_cpu ? &Resources::cpu : (resource.ends_with(".memory") ? &Resources::memory : &Resources::disk);
  const bool is_limit = resource.starts_with("limits.");
  std::int64_t amount = (is_limit ? container->limits : container->requests).*member;
  if (is_limit && amount == 0) amount = node.allocatable().*member;

  manifests::Quantity unit = amount_of(reference["divisor"]);
  if (unit.millis() == 0) unit = manifests::Quantity::parse("1").value();
  const std::int64_t divisor = is_cpu ? unit.millis() : unit.units();
  return std::to_string((amount + divisor - 1) / divisor);
}

}  // namespace

Result<std::string> downward_value(JsonView source, const Pod& pod, std::string_view container, const NodeFacts& node) {
  if (const JsonView field = source["fieldRef"]) return field_value(field["fieldPath"].text(), pod, node);
  return resource_value(source["resourceFieldRef"], pod, container, node);
}

}  // namespace podkeeper::agent
