#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "manifests/columns/columns.h"
#include "manifests/values/selector.h"

namespace podkeeper::api {
namespace {

using Columns = std::vector<Column>;

std::string or_none(const std::string& text) { return text.empty() ? "<none>" : text; }
std::string count(JsonView number) { return std::to_string(number.integer().value_or(0)); }
std::string_view reason_of(JsonView state) {
  return (state["waiting"] ? state["waiting"] : state["terminated"])["reason"].text();
}

std::string each(JsonView list, std::string_view key) {
  std::vector<std::string> texts;
  for (const JsonView item : list.items()) texts.push_back(item[key].spelling());
  return join(texts, ",");
}

// While the init containers are at work; nothing after that.
std::string init_status(JsonView status) {
  if (status["conditions"].item_with("type", "Initialized")["status"].text() != "False") return "";
  const auto containers = status["initContainerStatuses"].items();
  const auto current = std::ranges::find_if(
      containers, [](JsonView container) { return !container["ready"].is_true() && !container["started"].is_true(); });
  const std::string reason{current == containers.end() ? "" : reason_of((*current)["state"])};
  if (!reason.empty() && reason != "PodInitializing" && reason != "ContainerCreating") return "Init:" + reason;
  return fmt::format("Init:{}/{}", current - containers.begin(), containers.size());
}

std::string pod_status(JsonView pod) {
  const JsonView status = pod["status"];
  if (pod["metadata"]["deletionTimestamp"]) return "Terminating";
  if (status["reason"]) return status["reason"].string();
  if (pod["spec"]["schedulingGates"]) return "SchedulingGated";
  if (status["conditions"].item_with("type", "DisruptionTarget")) return "Terminating";
  if (std::string init = init_status(status); !init.empty()) return init;
  for (const JsonView container : status["containerStatuses"].items()) {
    if (const auto reason = reason_of(container["state"]); !reason.empty() && reason != "Completed")
      return std::string{reason};
  }
  return status["phase"].text() == "Succeeded" ? "Completed" : status["phase"].string();
}

std::string access_modes(JsonView modes) {
  std::vector<std::string> initials;
  for (std::string mode : modes.strings()) {
    std::erase_if(mode, [](char letter) { return std::islower(static_cast<unsigned char>(letter)) != 0; });
    std::ranges::replace(mode, 'M', 'X');
    initials.push_back(std::move(mode));
  }
  return join(initials, ",");
}

Columns workload_columns(std::string_view kind, JsonView spec, JsonView status, const Column& age) {
  const Column ready{"Ready", count(status["readyReplicas"]) + "/" + count(spec["replicas"])};
  Columns columns{ready};
  if (kind == "Deployment")
    columns = {
        ready, {"Up-to-date", count(status["updatedReplicas"])}, {"Available", count(status["availableReplicas"])}};
  if (kind == "ReplicaSet")
    columns = {{"Desired", count(spec["replicas"])},
               {"Current", count(status["replicas"])},
               {"Ready", count(status["readyReplicas"])}};
  const JsonView containers = spec["template"]["spec"]["containers"];
  columns.insert(columns.end(),
                 {age, {"Containers", each(containers, "name"), true}, {"Images", each(containers, "image"), true}});
  if (kind != "StatefulSet") columns.push_back({"Selector", manifests::Selector::of(spec["selector"]).text(), true});
  return columns;
}

Columns node_columns(JsonView node, const Column& age) {
  constexpr std::string_view kRole = "node-role.kubernetes.io/";
  const JsonView status = node["status"];
  const bool ready = status["conditions"].item_with("type", "Ready")["status"].text() == "True";
  std::vector<std::string_view> roles;
  for (const auto& [label, value] : node["metadata"]["labels"].entries()) {
    if (label.starts_with(kRole)) roles.push_back(label.substr(kRole.size()));
  }
  return {{"Status", std::string{ready ? "Ready" : "NotReady"} +
                         (node["spec"]["unschedulable"].is_true() ? ",SchedulingDisabled" : "")},
          {"Roles", or_none(join(roles, ","))},
          age,
          {"Version", status["nodeInfo"]["kubeletVersion"].string()},
          {"Internal-IP", or_none(status["addresses"].item_with("type", "InternalIP")["address"].string()), true},
          {"Kernel-Version", status["nodeInfo"]["kernelVersion"].string(), true}};
}

Columns storage_columns(std::string_view kind, JsonView object, const Column& age) {
  const JsonView spec = object["spec"];
  const JsonView status = object["status"];
  const Column phase{"Status", object["metadata"]["deletionTimestamp"] ? "Terminating" : status["phase"].string()};
  const Column storage_class{"StorageClass", spec["storageClassName"].string()};
  if (kind == "PersistentVolumeClaim") {
    return {phase,
            {"Volume", spec["volumeName"].string()},
            {"Capacity", status["capacity"]["storage"].string()},
            {"Access Modes", access_modes(status["accessModes"])},
            storage_class,
            age};
  }
  const JsonView claim = spec["claimRef"];
  return {{"Capacity", spec["capacity"]["storage"].string()},
          {"Access Modes", access_modes(spec["accessModes"])},
          {"Reclaim Policy", spec["persistentVolumeReclaimPolicy"].string()},
          phase,
          {"Claim", claim ? claim["namespace"].string() + "/" + claim["name"].string() : ""},
          storage_class,
          age};
}

Columns service_columns(JsonView spec, const Column& age) {
  std::vector<std::string> ports;
  for (const JsonView port : spec["ports"].items()) {
    const std::string outer = port["nodePort"].integer() > 0 ? ":" + count(port["nodePort"]) : "";
    ports.push_back(fmt::format("{}{}/{}", count(port["port"]), outer, port["protocol"].text()));
  }
  const json::value selector{{"matchLabels", spec["selector"].value()}};
  return {{"Type", spec["type"].string()},
          {"Cluster-IP", or_none(spec["clusterIP"].string())},
          {"External-IP", or_none(spec["externalName"].string() + join(spec["externalIPs"].strings(), ","))},
          {"Port(s)", or_none(join(ports, ","))},
          age,
          {"Selector", or_none(manifests::Selector::of(selector).text()), true}};
}

Columns endpoint_columns(std::string_view kind, JsonView object, const Column& age) {
  constexpr std::size_t kShown = 3;
  std::vector<std::string> all = endpoint_places(object);
  const std::string more = all.size() > kShown ? fmt::format(" + {} more...", all.size() - kShown) : "";
  all.resize(std::min(all.size(), kShown));
  const Column shown{"Endpoints", or_none(join(all, ",") + more)};
  if (kind == "Endpoints") return {shown, age};
  return {
      {"AddressType", object["addressType"].string()}, {"Ports", or_none(each(object["ports"], "port"))}, shown, age};
}

Columns columns_after_name(std::string_view kind, JsonView object, WallTime now) {
  const JsonView spec = object["spec"];
  const JsonView status = object["status"];
  const Column age{"Age", age_of(object["metadata"]["creationTimestamp"], now)};
  const Column data{"Data", std::to_string(object["data"].entries().size() + object["binaryData"].entries().size())};
  if (kind == "Pod") {
    const PodSummary pod = summarize_pod(object);
    return {{"Ready", pod.ready},
            {"Status", pod.status},
            {"Restarts", pod.restarts},
            age,
            {"IP", or_none(status["podIP"].string()), true},
            {"Node", or_none(spec["nodeName"].string()), true},
            {"Nominated Node", or_none(status["nominatedNodeName"].string()), true}};
  }
  if (kind == "Deployment" || kind == "ReplicaSet" || kind == "StatefulSet")
    return workload_columns(kind, spec, status, age);
  if (kind == "Node") return node_columns(object, age);
  if (kind.starts_with("PersistentVolume")) return storage_columns(kind, object, age);
  if (kind == "Namespace") return {{"Status", status["phase"].string()}, age};
  if (kind == "ConfigMap") return {data, age};
  if (kind == "Secret") return {{"Type", object["type"].string()}, data, age};
  if (kind == "Lease") return {{"Holder", spec["holderIdentity"].string()}, age};
  if (kind == "ControllerRevision") return {{"Revision", count(object["revision"])}, age};
  if (kind == "PriorityClass")
    return {{"Value", count(object["value"])},
            {"Global-Default", object["globalDefault"].is_true() ? "true" : "false"},
            age};
  if (kind == "StorageClass") {
    return {{"Provisioner", object["provisioner"].string()},
            {"ReclaimPolicy", object["reclaimPolicy"].string()},
            {"VolumeBindingMode", object["volumeBindingMode"].string()},
            age};
  }
  if (kind == "Service") return service_columns(spec, age);
  if (kind.starts_with("Endpoint")) return endpoint_columns(kind, object, age);
  return {age};
}

}  // namespace

std::string age_of(JsonView time, WallTime now) { return format_age(now - parse_rfc3339(time.text()).value_or(now)); }

std::vector<std::string> endpoint_places(JsonView object) {
  std::vector<std::string> all;
  for (const JsonView endpoint : object["endpoints"].items()) all.push_back(join(endpoint["addresses"].strings(), ","));
  for (const JsonView subset : object["subsets"].items()) {
    for (const JsonView address : subset["addresses"].items()) {
      if (subset["ports"].items().empty()) all.push_back(address["ip"].string());
      for (const JsonView port : subset["ports"].items())
        all.push_back(fmt::format("{}:{}", address["ip"].text(), count(port["port"])));
    }
  }
  return all;
}

PodSummary summarize_pod(JsonView pod) {
  const std::string status = pod_status(pod);
  int lasting = 0;
  int ready = 0;
  std::int64_t restarts = 0;
  for (const auto& [list, statuses] :
       {std::pair{"initContainers", "initContainerStatuses"}, std::pair{"containers", "containerStatuses"}}) {
    for (const JsonView container : pod["spec"][list].items()) {
      const JsonView state = pod["status"][statuses].item_with("name", container["name"].text());
      const bool lasts = list == std::string_view{"containers"} || container["restartPolicy"];
      lasting += lasts ? 1 : 0;
      ready += lasts && state["ready"].is_true() ? 1 : 0;
      if (lasts || status.starts_with("Init:")) restarts += state["restartCount"].integer().value_or(0);
    }
  }
  if (pod["status"]["reason"].text() == kNodeLostReason) ready = 0;
  return {fmt::format("{}/{}", ready, lasting), status, std::to_string(restarts)};
}

std::vector<Column> columns_of(std::string_view kind, JsonView object, WallTime now) {
  if (kind == "Event") {
    const JsonView about = object["involvedObject"];
    return {{"Last Seen", age_of(object["lastTimestamp"], now)},
            {"Type", object["type"].string()},
            {"Reason", object["reason"].string()},
            {"Object", lower_case(about["kind"].text()) + "/" + about["name"].string()},
            {"Message", object["message"].string()},
            {"Count", count(object["count"]), true}};
  }
  Columns columns = columns_after_name(kind, object, now);
  columns.insert(columns.begin(), {"Name", object["metadata"]["name"].string()});
  return columns;
}

}  // namespace podkeeper::api
