#include <sys/socket.h>

#include <future>

#include <fmt/core.h>

#include "tests/bench/bench.h"
#include "tests/support/network_lab.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {
namespace {

constexpr int kServices = 100;
constexpr int kPolicies = 100;

Figure measure_own_start() {
  constexpr int kSamples = 40;
  RealNode node{kOnDisk};
  node.start_agent();
  std::vector<double> own;
  std::vector<double> host;
  for (int sample = 0; sample < kSamples; ++sample) {
    host.push_back(time_drop(node, node.pod(fmt::format("host{}", sample))));
    own.push_back(
        time_drop(node, node.pod(fmt::format("own{}", sample)).metadata("annotations", "{podkeeper/network: pod}")));
  }
  node.output({"shutdown", "start"});
  return {
      "start of a pod with its own address, median", median(own), "ms", median(host), "a host pod", median(host) + 10};
}

std::string field_of(RealCluster& cluster, const std::string& object, const std::string& path) {
  return at_path(cluster.get("/api/v1/namespaces/default/" + object), path).string();
}

// Until a new connection from each node is taken, or is refused.
Duration time_until(const std::string& address, bool is_taken, const std::function<void()>& change) {
  std::vector<std::future<void>> hosts;
  const Instant began = monotonic_now();
  for (const char* host : {"a", "b", "c"}) {
    hosts.push_back(std::async(std::launch::async, run_on_host, host, [&] {
      while (static_cast<bool>(connect_to(address, 80, SOCK_STREAM)) != is_taken) {
        if (monotonic_now() - began > 30s) throw std::runtime_error{"the change never came"};
        rest(1ms);
      }
    }));
  }
  change();
  for (std::future<void>& host : hosts) host.get();
  return monotonic_now() - began;
}

Figure measure_change(RealCluster& cluster, const std::string& setting) {
  constexpr int kSamples = 40;
  const std::string address = field_of(cluster, "services/moving", "spec.clusterIP");
  std::vector<double> ours;
  std::vector<double> floors;
  for (int sample = 0; sample < kSamples; ++sample) {
    const bool joins = sample % 2 == 0;
    const json::value patch{{"metadata", {{"labels", {{"app", joins ? "moving" : "none"}}}}}};
    rest(200ms);
    ours.push_back(in_millis(time_until(address, joins, [&] {
      must(api::document_of(cluster.send(api::json_request("PATCH", "/api/v1/namespaces/default/pods/single", patch))));
    })));
    rest(100ms);
    const Instant began = monotonic_now();
    must(write_durably(cluster.first().path("floor"), std::string(1024, 'x')));
    floors.push_back(in_millis(monotonic_now() - began));
  }
  return {"an endpoint change on three nodes" + setting + ", worst of 40",
          std::ranges::max(ours),
          "ms",
          median(floors),
          "durable write",
          50};
}

// Most isolate every pod in both directions, and have peers and ports of their own. One selects the pod by the label
// that moves the endpoint, so that each change also gives that pod other rules.
void apply_policies(RealCluster& cluster) {
  std::vector<std::string> policies;
  const auto add = [&](const std::string& spec) {
    policies.push_back(
        fmt::format("{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: n{}}}, spec: {{{}}}}}",
                    policies.size(), spec));
  };
  add("podSelector: {}, ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/24}}]}]");
  add("podSelector: {matchLabels: {app: moving}}, ingress: [{ports: [{port: 443}]}]");
  for (int number = 2; number < kPolicies; ++number) {
    const std::string peers = fmt::format(
        "[{{podSelector: {{matchLabels: {{app: web}}}}}}, {{podSelector: {{matchLabels: {{client: c{}}}}}}}]", number);
    add(
        fmt::format("podSelector: {{}}, ingress: [{{from: {0}, ports: [{{port: {1}}}]}}], egress: [{{to: {0}, ports: "
                    "[{{port: {1}}}]}}]",
                    peers, 1000 + number));
  }
  cluster.apply(join(policies, "\n---\n"));
  rest(2s);
}

void download(const std::string& address) {
  const UniqueFd socket = must(connect_to(address, 80, SOCK_STREAM));
  must(write_all(socket.get(), "the request", "GET /big HTTP/1.0\r\n\r\n"));
  std::vector<char> buffer(1U << 20U);
  std::int64_t total = 0;
  for (ssize_t size = 0; (size = ::read(socket.get(), buffer.data(), buffer.size())) > 0;) total += size;
  if (total < std::int64_t{256} << 20U) throw std::runtime_error{"the download was cut short"};
}

void request_many(const std::string& address) {
  for (int count = 0; count < 500; ++count) must(http_get(address, 80));
}

// The same server on the node b, behind a WireGuard link from a that was made by hand. Returns its address.
// Its wireguard-go processes join the nodes' own, since a context switch costs less in the root cgroup than in any
// other.
std::string serve_behind_bare_wireguard(RealCluster& cluster, const Path& folder, std::optional<Process>& server) {
  shell(fmt::format("cd {}; set {} {}", folder.native(), cluster["a"].cgroup().path().native(),
                    cluster["b"].cgroup().path().native()) +
        R"sh(; umask 077; for n in 1 2; do wg genkey >key$n; done
    for n in 1 2; do
      echo $$ >$1/shims/cgroup.procs; shift
      nsenter --net=/run/netns/$(echo $n | tr 12 ab) sh -ec "
        ip link add bare$n type wireguard 2>/dev/null || wireguard-go bare$n
        wg set bare$n private-key key$n listen-port 51820 peer $(wg pubkey <key$((3 - n))) \
          endpoint 10.0.0.$((3 - n)):51820 allowed-ips 192.0.2.0/24
        ip addr add 192.0.2.$n/24 dev bare$n; ip link set bare$n mtu 1440 up"
    done)sh");
  server.emplace(Argv{"nsenter", "--net=/run/netns/b", build_dir() / "servers/usr/sbin/nginx", "-e", "stderr", "-g",
                      "master_process off;", "-c", folder / "nginx.conf"});
  await("the bare link", [] { return static_cast<bool>(http_get("192.0.2.2", 80)); });
  return "192.0.2.2";
}

// As times for the same work, so 90% of the throughput is a ninth more.
Figure compare(const std::string& what, void (*work)(const std::string&), const std::string& service,
               const std::string& floor, const char* floor_name) {
  std::vector<double> through;
  std::vector<double> direct;
  for (int sample = 0; sample < 21; ++sample) {
    for (const auto& [samples, address] : {std::pair{&through, service}, std::pair{&direct, floor}}) {
      const Instant began = monotonic_now();
      work(address);
      samples->push_back(in_millis(monotonic_now() - began));
    }
  }
  return {what + " through a Service", median(through), "ms", median(direct), floor_name, median(direct) / 0.9};
}

// Three nodes with 100 Services. The pod "single" is alone behind "fixed", and can be put behind "moving".
void start_services(RealCluster& cluster) {
  lay_out_hosts(cluster);
  cluster.start_coordinator();
  for (const char* name : {"a", "b", "c"}) cluster.start_node(name);
  std::vector<std::string> objects{
      nginx_pod("web").in_set("ReplicaSet", 3), service("moving"),
      nginx_pod("single").spec("nodeName", "b").metadata("labels", "{app: none, fixed: it}").yaml(),
      "{apiVersion: v1, kind: Service, metadata: {name: fixed}, spec: {selector: {fixed: it}, ports: [{port: 80}]}}"};
  for (int number = 2; number < kServices; ++number) {
    objects.push_back(
        fmt::format("{{apiVersion: v1, kind: Service, metadata: {{name: s{}}}, spec: {{selector: {{app: web}}, ports: "
                    "[{{port: 80}}]}}}}",
                    number));
  }
  cluster.apply(join(objects, "\n---\n"));
  time_until(field_of(cluster, "services/fixed", "spec.clusterIP"), true, [] {});
  await("the replicas", [&] {
    return at_path(cluster.get("/apis/apps/v1/namespaces/default/replicasets/web"), "status.readyReplicas").integer() ==
           3;
  });
  rest(2s);
}

}  // namespace

Figures measure_endpoints() {
  if (!enter_private_namespaces()) throw std::runtime_error{"the benchmarks need root"};
  const TempDir files{kOnDisk};
  RealCluster cluster{"listen: 10.0.0.1:7443\n" + server_images(files.path()), kOnDisk};
  start_services(cluster);
  Figures figures{measure_change(cluster, "")};
  apply_policies(cluster);
  figures.push_back(measure_change(cluster, " with 100 policies"));
  return figures;
}

Figures measure_network() {
  Figures figures{measure_own_start()};
  if (!enter_private_namespaces()) throw std::runtime_error{"the benchmarks need root"};
  const TempDir files{kOnDisk};
  shell("head -c 256M /dev/zero >" + (files / "big").native() + "; sync");
  RealCluster cluster{"listen: 10.0.0.1:7443\n" + server_images(files.path()), kOnDisk};
  start_services(cluster);
  const std::string fixed = field_of(cluster, "services/fixed", "spec.clusterIP");
  const std::string pod = field_of(cluster, "pods/single", "status.podIP");
  std::optional<Process> server;
  const std::string bare = serve_behind_bare_wireguard(cluster, files.path(), server);
  figures.push_back(compare("256 MiB", download, fixed, bare, "bare WireGuard"));
  figures.push_back(compare("500 connections", request_many, fixed, pod, "to the pod"));
  // wireguard-go exits with its device.
  shell("ip link del bare1; ip -n b link del bare2");
  return figures;
}

}  // namespace podkeeper::testing
