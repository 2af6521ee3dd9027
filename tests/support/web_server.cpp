#include "tests/support/web_server.h"

#include <fmt/core.h>

namespace podkeeper::testing {

std::string server_images(const Path& folder) {
  write_text(folder / "nginx.conf", R"(daemon off; user root; pid /run/nginx.pid; error_log stderr; events {}
    http {
      access_log off; sendfile on; root )" +
                                        folder.native() + R"(;
      client_body_temp_path /tmp; proxy_temp_path /tmp; fastcgi_temp_path /tmp; uwsgi_temp_path /tmp; scgi_temp_path /tmp;
      server {
        listen 80;
        location = / { return 200 $hostname; }
        location = /peer { return 200 $remote_addr; }
      }
    })");
  return fmt::format(R"(hostImages:
  busybox: {{}}
  nginx: {{command: [{0}/usr/sbin/nginx, -e, stderr, -c, {1}/nginx.conf]}}
  redis: {{env: {{PATH: "{0}/usr/bin:/usr/bin:/bin"}}}}
)",
                     (build_dir() / "servers").native(), folder.native());
}

PodBuilder nginx_pod(const std::string& name) {
  return PodBuilder{name, {"nginx"}}
      .with("command", "[]")
      .with("image", "nginx")
      .with("ports", "[{name: http, containerPort: 80}]")
      .with("readinessProbe", "{httpGet: {port: http}, periodSeconds: 1, timeoutSeconds: 10}");
}

std::string service(const std::string& name, const std::string& spec) {
  return fmt::format(
      "{{apiVersion: v1, kind: Service, metadata: {{name: {0}}}, spec: {{selector: {{app: {0}}}, {1}}}}}\n", name,
      spec);
}

}  // namespace podkeeper::testing
