#include "tests/fleet/shop.h"

#include <sys/socket.h>

#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "tests/support/network_lab.h"

namespace podkeeper::testing {
namespace {

constexpr int kCustomers = 3;
constexpr int kBalancerPort = 8000;

constexpr const char* kOrdersSite = R"yaml(
apiVersion: v1
kind: ConfigMap
metadata: {name: orders, namespace: shop}
data:
  order: |
    #!/bin/sh
    if said=$(PGCONNECT_TIMEOUT=40 /pg/bin/psql -c "insert into orders values ($QUERY_STRING)" 2>&1); then
      printf 'Content-Type: text/plain\r\n\r\nstored'
    else
      printf 'Status: 500 Failed\r\n\r\n%s' "$said"
    fi
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: orders}}
  template:
    metadata: {labels: {app: orders, role: site}}
    spec:
      containers:
        - name: httpd
          image: postgres:18
          # When it is told to stop, it finishes the requests that it has.
          command: [sh, -c, "trap 'while [ $(pidof httpd | wc -w) -gt 1 ]; do sleep 0.2; done; exit' INT; httpd -f -p 80 -h /www & wait"]
          ports: [{name: http, containerPort: 80}]
          readinessProbe: {tcpSocket: {port: http}, periodSeconds: 1, timeoutSeconds: 10}
          envFrom: [{configMapRef: {name: database}}, {secretRef: {name: database}}]
          volumeMounts: [{name: scripts, mountPath: /www/cgi-bin}]
      volumes: [{name: scripts, configMap: {name: orders, defaultMode: 493}}]
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop}
spec: {selector: {app: orders}, ports: [{name: http, port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: orders, namespace: shop}
spec:
  ingressClassName: traefik
  rules: [{http: {paths: [{path: /cgi-bin, pathType: Prefix, backend: {service: {name: orders, port: {name: http}}}}]}}]
)yaml";

constexpr const char* kBalancerSettings = R"(
global
  maxconn 100
  log stderr format raw local0 notice
listen shop
  log global
  bind 10.0.0.9:8000
  mode tcp
  balance roundrobin
  retries 0
  timeout connect 5s
  timeout client 60s
  timeout server 60s
  option httpchk GET /healthz
  default-server check port 10256 inter 2s fall 3 rise 2
  server vm1 10.0.0.1:80
  server vm2 10.0.0.2:80
  server vm3 10.0.0.3:80
)";

Result<std::string> order(int number) {
  const auto socket = connect_to("10.0.0.9", kBalancerPort, SOCK_STREAM, 60s);
  if (!socket) return socket.error();
  const std::string request =
      fmt::format("GET /cgi-bin/order?{} HTTP/1.1\r\nHost: orders\r\nConnection: close\r\n\r\n", number);
  const auto sent = write_all(socket->get(), "the request", request);
  return sent ? read_http_body(socket->get()) : sent.error();
}

}  // namespace

Shop::Shop(const Path& kubeconfig, const std::string& setup) {
  write_text(folder_ / "orders.yaml", kOrdersSite);
  write_text(folder_ / "haproxy.cfg", kBalancerSettings);
  run(fmt::format(R"sh(cp {1} kubeconfig; cp {0}/manifests/{{addons/traefik.yaml,examples/stack/*.yaml}} .
    {2}
    openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=example.com 2>/dev/null
    kubectl create namespace shop; kubectl create namespace logs
    kubectl -n shop create secret tls sites --cert=cert.pem --key=key.pem
    kubectl -n shop create secret generic database --from-literal=PGPASSWORD="$(openssl rand -hex 16)"
    kubectl apply -f database.yaml
    kubectl -n shop rollout status statefulset/database --timeout=10m
    kubectl apply -f .
    kubectl -n shop wait --for=condition=complete job/migrate --timeout=10m
    kubectl wait -A --for=condition=available deployments --all --timeout=10m
    kubectl -n traefik rollout status daemonset/traefik --timeout=10m
    kubectl -n shop exec database-0 -- psql -h /tmp -c 'create table orders (id integer primary key)' \
      "password=$(kubectl -n shop get secret database -o jsonpath='{{.data.PGPASSWORD}}' | base64 -d)")sh",
                  source_dir().native(), kubeconfig.native(), setup));
}

std::string Shop::run(const std::string& script) const {
  Process process{{"bash", "-ec",
                   fmt::format("cd {}; export HOME=$PWD KUBECONFIG=kubeconfig PATH={}:$PATH\n{}",
                               folder_.path().native(), build_dir().native(), script)}};
  if (process.wait(30min) != 0) throw std::runtime_error{script + "\n" + process.out() + process.err()};
  return process.out();
}

void Shop::open(Duration pause_between_orders) {
  run(fmt::format(
      R"(for node in 1 2 3; do {}curl -sf --retry 60 --retry-delay 1 --retry-all-errors -o /dev/null "10.0.0.$node/cgi-bin/order?-$RANDOM"; done)",
      on_host("outside")));
  balancer_.emplace(Argv{"nsenter", "--net=/run/netns/outside", build_dir() / "servers/usr/sbin/haproxy", "-f",
                         folder_ / "haproxy.cfg"});
  run_on_host("outside", [] { await("HAProxy", [] { return static_cast<bool>(order(0)); }); });
  for (int count = 0; count < kCustomers; ++count) {
    customers_.emplace_back([this, pause_between_orders](const std::stop_token& stop) {
      run_on_host("outside", [&] {
        // The pause leaves the processors to the nodes.
        for (; !stop.stop_requested(); std::this_thread::sleep_for(pause_between_orders)) place_order();
      });
    });
  }
  await_more_orders();
}

void Shop::place_order() {
  std::unique_lock lock{mutex_};
  const int number = ++last_order_;
  lock.unlock();
  const Instant began = monotonic_now();
  const auto answer = order(number);
  lock.lock();
  books_.longest_wait = std::max(books_.longest_wait, monotonic_now() - began);
  if (answer && answer->find("stored") != std::string::npos) return acknowledged_.push_back(number);
  books_.failures.push_back(format_rfc3339(wall_now()) + " " + (answer ? *answer : answer.error().message));
}

void Shop::await_more_orders() const {
  const auto placed = [this] {
    const std::scoped_lock lock{mutex_};
    return last_order_;
  };
  await("more orders", [&, before = placed()] { return placed() > before + 20; }, 2min);
}

Shop::Books Shop::close() {
  await_more_orders();
  customers_.clear();
  const std::string rows = run("kubectl -n shop exec deployment/orders -- psql -At -c 'select id from orders'");
  const auto listed = words(rows);
  const std::set<std::string_view> stored{listed.begin(), listed.end()};
  std::ranges::copy_if(acknowledged_, std::back_inserter(books_.missing_rows),
                       [&](int number) { return !stored.contains(std::to_string(number)); });
  books_.acknowledged = static_cast<int>(acknowledged_.size());
  if (!books_.failures.empty()) books_.failures.push_back(balancer_.value().err());
  return books_;
}

}  // namespace podkeeper::testing
