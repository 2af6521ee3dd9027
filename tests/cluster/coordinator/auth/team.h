#pragma once

#include "base/base64.h"
#include "tests/cluster/fixture.h"

namespace podkeeper::testing {

// For a client with this kubeconfig, at its own server or at another.
inline api::Endpoint endpoint_of(const std::string& kubeconfig, const std::string& server = "") {
  const json::value config = from_yaml(kubeconfig);
  const auto data = [&](const char* path) { return decode_base64(at_path(config, path).text()); };
  const std::string_view url = at_path(config, "clusters.0.cluster.server").text();
  return {.address = api::parse_address(server.empty() ? url.substr(url.rfind('/') + 1) : server).value(),
          .tls = must(api::TlsContext::for_host(
              api::kServerName, data("clusters.0.cluster.certificate-authority-data"),
              {data("users.0.user.client-key-data"), data("users.0.user.client-certificate-data")}))};
}

// For a client with no certificate.
inline api::Endpoint stranger_at(const std::string& host = "127.0.0.1") {
  return {.address = {host, 7443}, .tls = api::TlsContext::unverified(host)};
}

inline int status_at(const api::Endpoint& endpoint, const api::Request& request) {
  return must(request_at(endpoint, request, 30s)).status;
}

inline int status_with_token(const std::string& token, const std::string& path = "/api") {
  return status_at(stranger_at(), {.path = path, .headers = {{"Authorization", "Bearer " + std::string{trim(token)}}}});
}

// One node, with every setting at its default, and users who each have a kubeconfig in a file of their name.
class TeamTest : public KubectlTest {
 protected:
  void start_cluster() override { start("a"); }

  std::string issue(const std::string& user, const std::string& role, Argv flags = {}) {
    flags.insert(flags.begin(), {"kubeconfig", "--user", user, "--role", role});
    const std::string kubeconfig = node().output(std::move(flags));
    write_text(node().path(user), kubeconfig);
    return kubeconfig;
  }
  Finished as(const std::string& user, const std::string& line) { return attempt("--kubeconfig " + user + " " + line); }
  // A program of the host is privileged.
  void open_namespace() { kubectl("label ns default pod-security.kubernetes.io/enforce=privileged"); }
  void run_pod(const PodBuilder& pod) {
    apply(pod.yaml());
    kubectl("wait --timeout=30s --for=condition=Ready pod/" + pod.name());
  }
  static PodBuilder sleeper(const std::string& name) {
    return PodBuilder{name, {"sh", "-c", "echo awake; exec sleep 1000"}};
  }
  static void await_output(const Process& process, const std::string& part) {
    await(part, [&] { return process.out().find(part) != std::string::npos; });
  }
};

}  // namespace podkeeper::testing
