#pragma once

#include <csignal>

#include <gmock/gmock.h>

#include "base/text.h"
#include "runtime/process/cgroup_root.h"
#include "tests/support/real_node.h"

namespace podkeeper::testing {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// A deadline is never early, and is late only by what a busy machine adds.
inline auto about(double seconds) { return AllOf(::testing::Ge(seconds - 0.25), ::testing::Lt(seconds + 1.5)); }

class NodeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto cgroup = runtime::own_cgroup();
    if (!cgroup || ::access(cgroup->c_str(), W_OK) != 0 || !enter_private_namespaces()) {
      GTEST_SKIP() << "needs root, namespaces and a writable cgroup v2";
    }
    node = std::make_unique<RealNode>();
  }

  void TearDown() override {
    if (node && HasFailure()) std::cerr << "The agent's log:\n" << node->agent_log();
  }

  static Argv sh(const std::string& script) { return {"sh", "-c", script}; }
  std::string puppet_line(const std::string& name, const Argv& options = {}) const {
    return join(node->puppet(name, options), " ");
  }
  static Instant await_death(int pid) {
    await("process " + std::to_string(pid) + " to die", [&] { return !is_running(pid); });
    return monotonic_now();
  }
  void await_nothing_left() const {
    await("no process or cgroup to be left", [&] { return node->leftovers().empty(); });
  }

  std::unique_ptr<RealNode> node;
};

class RunningNodeTest : public NodeTest {
 protected:
  void SetUp() override {
    NodeTest::SetUp();
    if (!node) return;
    prepare_for_agent();
    node->start_agent();
  }
  virtual void prepare_for_agent() {}

  // Replaces the file at once, so that the agent reads no half of it.
  void declare(const std::string& name, const std::string& yaml) const {
    write_text(node->path("draft"), yaml);
    std::filesystem::rename(node->path("draft"), node->manifests() / (name + ".yaml"));
  }

  // The output of a script that runs in the pod's first container, and must succeed.
  std::string inside(const std::string& pod, const std::string& script) const {
    return node->output({"exec", pod, "--", "sh", "-ec", script});
  }

  // Debian's nginx, as a pod of its own: plain on 8080, TLS on 8443, and its requests in the file seen.log.
  void run_nginx(const std::string& server) const {
    const std::string folder = node->path("").native();
    shell("cd " + folder +
          "; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout key -out cert");
    write_text(node->path("nginx.conf"), R"(daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
      http {
        log_format seen '$scheme $request_uri $http_user_agent $http_x_why'; access_log seen.log seen;
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
        server {
          listen 127.0.0.1:8080; listen 127.0.0.1:8443 ssl; ssl_certificate cert; ssl_certificate_key key;)" +
                                             server + "}}");
    node->run_pod(PodBuilder{
        "nginx", {build_dir() / "servers/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"}});
    await("nginx", [&] { return path_exists(node->path("nginx.pid")); });
  }
};

}  // namespace podkeeper::testing
