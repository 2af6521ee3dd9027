#pragma once

#include <sys/socket.h>

#include <fmt/core.h>

#include "tests/cluster/fixture.h"
#include "tests/support/network_lab.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {

// Three nodes, each in a network namespace of its own.
class NetworkTest : public KubectlTest {
 protected:
  void start_cluster() override {
    cluster.emplace(settings());
    lay_out_hosts(*cluster);
    prepare_machines();
    cluster->start_coordinator();
    for (const char* name : {"a", "b", "c"}) cluster->start_node(name);
  }

  virtual std::string settings() { return "listen: 10.0.0.1:7443\n" + server_images(files.path()); }
  virtual void prepare_machines() {}

  void apply_all(const std::vector<std::string>& objects) { apply(join(objects, "\n---\n")); }
  static PodBuilder placed(PodBuilder pod, const std::string& node) {
    return pod.spec("nodeName", node).metadata("labels", "{app: " + pod.name().substr(0, pod.name().find('-')) + "}");
  }
  static PodBuilder client(const std::string& name, const std::string& node, const char* image = "busybox") {
    return placed(PodBuilder{name, {"sleep", "1000"}}.with("image", image), node);
  }
  // nginx on the host's network. It listens on port 8080 of the node's address alone, and answers / with "on-host".
  PodBuilder host_server(const std::string& name, const std::string& node) {
    const Path conf = files / (name + ".conf");
    shell(fmt::format("sed 's/listen 80/listen 10.0.0.{}:8080/; s|/run/nginx|{}|; s/$hostname/on-host/' {} >{}",
                      node.front() - 'a' + 1, (files / name).native(), (files / "nginx.conf").native(), conf.native()));
    const std::string command =
        fmt::format("[{}, -e, stderr, -c, {}]", (build_dir() / "servers/usr/sbin/nginx").native(), conf.native());
    return placed(nginx_pod(name), node)
        .spec("hostNetwork", "true")
        .with("command", command)
        .with("ports", "[{name: http, containerPort: 8080}]");
  }
  void await_doctor(const std::string& name, const std::string& part) { node(name).await_output({"doctor"}, part); }
  void await_ready(const std::string& pods) { kubectl("wait --timeout=30s --for=condition=Ready " + pods); }
  std::string address_of(const std::string& name) { return field("svc/" + name, ".spec.clusterIP"); }

  // The script must succeed.
  std::string inside(const std::string& pod, const std::string& script) {
    return std::string{trim(node().output({"exec", pod, "--", "sh", "-ec", script}))};
  }
  void await_inside(const std::string& pod, const std::string& script, const std::string& wanted) {
    await(quote(wanted) + " from " + script + " in " + pod,
          [&] { return trim(node().cli({"exec", pod, "--", "sh", "-c", script}).out) == wanted; });
  }
  static std::string fetch(const std::string& host, const std::string& address, int port, const char* path = "/") {
    Result<std::string> body = Error{};
    run_on_host(host, [&] { body = http_get(address, port, path); });
    return body ? *body : body.error().message;
  }
  // Until each node has had an answer from so many pods.
  static void await_endpoints(const std::string& address, std::size_t count, int port = 80) {
    for (const char* host : {"a", "b", "c"}) {
      std::set<std::string> seen;
      run_on_host(host, [&] {
        await(counted(count, "endpoint") + " from " + host, [&] {
          if (const auto body = http_get(address, port)) seen.insert(*body);
          return seen.size() >= count;
        });
      });
    }
  }

  TempDir files;
};

}  // namespace podkeeper::testing
