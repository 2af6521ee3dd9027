#include "coordinator/node_link/registration.h"

#include "coordinator/rules/encryption.h"
#include "coordinator/rules/node_ranges.h"

namespace podkeeper::coordinator {

void register_node(Writer& writer, const std::string& name, const std::string& uid) {
  std::string host_name = name.substr(0, 63);
  host_name.erase(host_name.find_last_not_of(".-") + 1);
  json::value node = new_document({Node::kKind, "", name}, {{"spec", json::object{}}});
  labels_in(node) = {{"kubernetes.io/hostname", host_name}, {"kubernetes.io/os", "linux"}};
  if (!uid.empty()) object_at(node, "metadata")["uid"] = uid;
  if (const auto range = free_range(uid.empty() ? 0 : 1, writer.cluster(), writer.settings().network))
    node.as_object()["spec"] = spec_with_range(*range);
  if (writer.cluster().nodes().empty() || is_encryption_ready(writer.cluster()))
    annotations_in(node)[api::kEncryptionReadyAnnotation] = "true";
  writer.put(std::move(node));
  writer.note(*writer.cluster().find_node(name), {false, "RegisteredNode", "It has joined the cluster."});
}

ApiResult<api::NodeCertificate> join_node(Writer& writer, const Authority& authority, const std::string& name,
                                          const std::string& public_key) {
  const auto fingerprint = api::fingerprint_of(public_key);
  if (!fingerprint) return ApiError{400, fingerprint.error().message};
  const Cluster& cluster = writer.cluster();
  const std::string uid = uid_for_key(*fingerprint);
  if (cluster.find_node(name) != cluster.find_uid(uid))
    return ApiError{409, "the cluster has a node named " + name +
                             " already, or one with this key; choose another --node-name, or delete that node"};
  if (cluster.find_node(name) == nullptr) register_node(writer, name, uid);
  return authority.certify(*cluster.find_node(name), public_key);
}

ApiResult<void> register_local_node(Writer& writer, const std::string& name, const std::string& machine) {
  if (writer.cluster().find_node(name) == nullptr) register_node(writer, name, "");
  const Node& node = *writer.cluster().find_node(name);
  const JsonView recorded = node.annotation(kMachineAnnotation);
  if (machine.empty() || recorded.text() == machine) return {};
  if (recorded || node.has_joined())
    return ApiError{403, "another machine is the node " + name + "; choose another --node-name, or delete that node"};
  writer.annotate(node, kMachineAnnotation, json::value(machine));
  return {};
}

}  // namespace podkeeper::coordinator
