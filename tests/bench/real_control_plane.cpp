#include "tests/bench/real_control_plane.h"

#include <fmt/core.h>

#include "tests/support/real_cluster.h"

namespace podkeeper::testing {
namespace {

api::Request signed_in(api::Request request) {
  request.headers.emplace("Authorization", "Bearer admin");
  return request;
}

json::value ready_node(int number) {
  return from_yaml(fmt::format(R"(
metadata: {{name: n{0}, labels: {{kubernetes.io/hostname: n{0}}}}}
status:
  capacity: {{cpu: 8, memory: 16Gi, pods: 1000}}
  conditions: [{{type: Ready, status: 'True'}}])",
                               number));
}

}  // namespace

RealControlPlane::RealControlPlane(const std::string& etcd_urls, int nodes) {
  const std::string in_folder = "cd " + folder_.path().native() + "; ";
  shell(in_folder + R"(openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1 \
      -keyout key -out certificate
    echo admin,admin,1,system:masters >tokens)");
  write_text(folder_ / "kubeconfig", R"(
current-context: a
clusters: [{name: a, cluster: {server: 'https://127.0.0.1:6443', certificate-authority: certificate}}]
users: [{name: a, user: {token: admin}}]
contexts: [{name: a, context: {cluster: a, user: a}}])");
  endpoint_ = {.address = {"127.0.0.1", 6443},
               .tls = must(api::TlsContext::for_host("127.0.0.1", must(read_file(folder_ / "certificate")), {}))};
  const auto start = [&](const std::string& line) {
    processes_.emplace_back(Argv{"sh", "-c", in_folder + "exec " + (build_dir() / "control-plane/").native() + line});
  };
  const Instant began = monotonic_now();
  start("kube-apiserver --etcd-servers=" + etcd_urls + R"( --bind-address=127.0.0.1 --advertise-address=10.0.0.9 \
    --tls-cert-file=certificate --tls-private-key-file=key --token-auth-file=tokens --authorization-mode=Node,RBAC \
    --service-cluster-ip-range=10.96.0.0/16 --service-account-issuer=https://kubernetes.default.svc \
    --service-account-key-file=key --service-account-signing-key-file=key \
    --disable-admission-plugins=TaintNodesByCondition)");
  await("kube-apiserver", [&] { return static_cast<bool>(ask({.path = "/api/v1/namespaces/default"})); }, 120s);
  const std::string common =
      " --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --kube-api-qps=5000 --kube-api-burst=5000";
  start("kube-controller-manager --controllers='*,-nodelifecycle' --service-account-private-key-file=key" + common);
  start("kube-scheduler" + common);
  for (int number = 0; number < nodes; ++number)
    must(ask(api::json_request("POST", "/api/v1/nodes", ready_node(number))));
  await(
      "the default service account",
      [&] { return static_cast<bool>(ask({.path = "/api/v1/namespaces/default/serviceaccounts/default"})); }, 120s);
  start_up_ = monotonic_now() - began;
}

std::vector<int> RealControlPlane::pids() const {
  std::vector<int> pids;
  std::ranges::transform(processes_, std::back_inserter(pids), &Process::pid);
  return pids;
}

Result<json::value> RealControlPlane::ask(api::Request request) const {
  return api::document_of(request_at(endpoint_, signed_in(std::move(request)), 10s));
}

Duration RealControlPlane::time_binding(const json::value& replica_set) {
  api::Request pods{.path = "/api/v1/namespaces/default/pods",
                    .query = {{"labelSelector", "app=" + at_path(replica_set, "metadata.name").string()},
                              {"fieldSelector", "spec.nodeName!="}}};
  const auto version =
      pods.query.emplace("resourceVersion", at_path(must(ask(pods)), "metadata.resourceVersion").text());
  pods.query.emplace("watch", "true");
  EventLoop loop;
  api::HttpClient watcher{loop, endpoint_};
  std::int64_t unbound = at_path(replica_set, "spec.replicas").integer().value();
  const auto on_event = [&](JsonView event) {
    if (event["type"].text() == "ERROR") throw std::runtime_error{to_text(event.value())};
    version->second = event["object"]["metadata"]["resourceVersion"].text();
    if (event["type"].text() == "ADDED" && --unbound == 0) loop.stop();
  };
  // The server ends a watch that falls a little behind.
  const api::HttpClient::Done watch = [&](const Result<api::Response>& last) {
    if (!last || last->status != 200) must(api::document_of(last));
    watcher.send(signed_in(pods), 10s, watch, api::by_document(on_event));
  };
  watch(api::Response{});
  const Instant began = monotonic_now();
  must(ask(api::json_request("POST", "/apis/apps/v1/namespaces/default/replicasets", replica_set)));
  loop.run();
  return monotonic_now() - began;
}

}  // namespace podkeeper::testing
