#include "coordinator/rules/api_access.h"

#include "api/net/address.h"

namespace podkeeper::coordinator {
namespace {

ObjectKey default_account_in(const std::string& ns) { return {ServiceAccount::kKind, ns, kDefaultAccount}; }
ObjectKey root_certificate_in(const std::string& ns) { return {ConfigMap::kKind, ns, api::kRootCertificateMap}; }

json::value list_of_one(json::object item) { return json::array(1, json::value(std::move(item))); }

json::value api_service() {
  const json::object port{{"name", "https"}, {"port", 443}};
  json::value service = new_document(api::api_service_key(), {{"spec", {{"ports", list_of_one(port)}}}});
  labels_in(service) = {{"component", "apiserver"}, {"provider", "kubernetes"}};
  return service;
}

json::value api_access_projection() {
  const json::object token{{"expirationSeconds", kUsualTokenSeconds}, {"path", "token"}};
  const json::object certificate{{"name", api::kRootCertificateMap},
                                 {"items", list_of_one({{"key", "ca.crt"}, {"path", "ca.crt"}})}};
  const json::object field{{"apiVersion", "v1"}, {"fieldPath", "metadata.namespace"}};
  const json::object ns{{"items", list_of_one({{"path", "namespace"}, {"fieldRef", field}})}};
  const json::array sources{json::object{{"serviceAccountToken", token}}, json::object{{"configMap", certificate}},
                            json::object{{"downwardAPI", ns}}};
  return {{"defaultMode", 0644}, {"sources", sources}};
}

json::value api_access_volume(const std::string& name) {
  static const json::value kProjection = api_access_projection();
  return {{"name", name}, {"projected", kProjection}};
}

JsonView api_access_among(JsonView items) {
  const auto all = items.items();
  const auto found = std::ranges::find_if(all, api::is_api_access);
  return found == all.end() ? JsonView{} : *found;
}

// A pod that is a copy of another has the volume already. A container with a mount of its own there is left alone.
void mount_api_access(const Admission& pod, const std::string& usual_name) {
  const JsonView present = api_access_among(JsonView{pod.document}["spec"]["volumes"]);
  const bool is_present = static_cast<bool>(present);
  const std::string name = is_present ? present["name"].string() : usual_name;
  bool is_needed = false;
  manifests::edit_containers(pod.document.at("spec"), [&](json::value& container, const char* /*list*/) {
    const auto is_there = [](JsonView mount) { return mount["mountPath"].text() == api::kApiAccessFolder; };
    json::array& mounts = array_at(container.as_object(), "volumeMounts");
    if (std::ranges::any_of(mounts, is_there)) return;
    mounts.push_back({{"name", name}, {"readOnly", true}, {"mountPath", api::kApiAccessFolder}});
    is_needed = true;
  });
  if (is_needed && !is_present) array_at(pod.spec(), "volumes").push_back(api_access_volume(name));
}

void drop_api_access_from(json::object& parent, const char* list) {
  json::array& items = array_at(parent, list);
  items.erase(std::remove_if(items.begin(), items.end(), api::is_api_access), items.end());
  if (items.empty()) parent.erase(list);
}

}  // namespace

std::string_view root_certificate(const Cluster& cluster) {
  const StoredObject* authority = cluster.find(authority_key());
  return authority != nullptr ? (*authority)["certificate"].text() : "";
}

void provide_api_access(const StoredObject& ns, const Cluster& cluster, Plan& plan) {
  if (root_certificate(cluster).empty()) return;
  const std::string& name = ns.key.name;
  if (cluster.find(default_account_in(name)) == nullptr) plan.create(new_document(default_account_in(name)));
  const json::object data{{"ca.crt", root_certificate(cluster)}};
  const StoredObject* certificate = cluster.find(root_certificate_in(name));
  if (certificate == nullptr) plan.create(new_document(root_certificate_in(name), {{"data", data}}));
  if (certificate != nullptr && (*certificate)["data"]["ca.crt"].text() != root_certificate(cluster))
    plan.patch(*certificate, {{"data", data}});
  if (name == api::api_service_key().ns && cluster.find(api::api_service_key()) == nullptr) plan.create(api_service());
}

bool is_provided_for_api_access(const ObjectKey& key) {
  return key == default_account_in(key.ns) || key == root_certificate_in(key.ns) || key == api::api_service_key();
}

std::vector<json::object> api_endpoints(const std::vector<std::string>& coordinators) {
  std::map<int, std::set<Ipv4>> by_port;
  for (const std::string& text : coordinators) {
    const api::Address address = api::parse_address(text).value_or(api::Address{});
    if (const auto ip = address.host == "localhost" ? kLoopback : Ipv4::parse(address.host))
      by_port[address.port].insert(*ip);
  }
  std::vector<json::object> slices;
  for (const auto& [port, addresses] : by_port) {
    json::object& slice = slices.emplace_back();
    slice["addressType"] = "IPv4";
    slice["ports"] = list_of_one({{"name", "https"}, {"port", port}, {"protocol", "TCP"}});
    for (const Ipv4 address : addresses) {
      array_at(slice, "endpoints")
          .push_back({{"addresses", json::array(1, json::value(address.text()))}, {"conditions", {{"ready", true}}}});
    }
  }
  return slices;
}

void admit_api_access(const Admission& pod) {
  if (pod.old != nullptr) {
    pod.keep_in_spec("serviceAccount serviceAccountName imagePullSecrets");
    const JsonView volume = api_access_among(pod.old->spec()["volumes"]);
    if (volume && !api_access_among(JsonView{pod.document}["spec"]["volumes"]))
      mount_api_access(pod, volume["name"].string());
    return;
  }
  const Cluster& cluster = pod.view.cluster;
  if (root_certificate(cluster).empty()) return;
  const std::string name = account_named_in(JsonView{pod.document}["spec"]);
  const auto* account = cluster.find<ServiceAccount>(pod.key.ns, name);
  pod.spec()["serviceAccount"] = name;
  pod.spec()["serviceAccountName"] = name;
  if (account != nullptr && account->image_pull_secrets)
    pod.spec().emplace("imagePullSecrets", account->image_pull_secrets.value());
  const JsonView own_choice = JsonView{pod.document}["spec"]["automountServiceAccountToken"];
  if ((own_choice || account == nullptr ? own_choice : account->mounts_token).value() != false)
    mount_api_access(pod, std::string{api::kApiAccessPrefix} + short_hash(pod.key.describe()).substr(0, 5));
}

json::value without_api_access(json::value pod) {
  json::value& spec = pod.at("spec");
  manifests::edit_containers(spec, [](json::value& container, const char* /*list*/) {
    drop_api_access_from(container.as_object(), "volumeMounts");
  });
  drop_api_access_from(spec.as_object(), "volumes");
  return pod;
}

}  // namespace podkeeper::coordinator
