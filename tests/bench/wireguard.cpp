// Throughput on the kernel's WireGuard, which a stock kernel has and the build machine's may lack.
#include <fmt/core.h>

#include "tests/bench/bench.h"
#include "tests/support/network_lab.h"
#include "tests/support/web_server.h"

namespace podkeeper::testing {
namespace {

// A WireGuard link made by hand between two hosts, at 10.0.0.N and the next address. Returns its server's address.
std::string link_by_hand(Guest& guest, const std::string& client, const std::string& server, int first) {
  guest.sh(fmt::format("set {} {}; first={}", client, server, first) + R"sh(
    cd /run; umask 077; for n in 0 1; do wg genkey >key$n; done
    for n in 0 1; do
      host=$1; shift
      ip netns exec $host sh -ec "
        ip link add wg0 type wireguard
        wg set wg0 private-key key$n listen-port 51820 peer $(wg pubkey <key$((1 - n))) \
          endpoint 10.0.0.$((first + 1 - n)):51820 allowed-ips 192.0.2.0/24
        ip addr add 192.0.2.$((n + 1))/24 dev wg0; ip link set wg0 mtu 1440 up"
    done
    systemd-run -q nsenter --net=/run/netns/$host iperf3 -s -p 80)sh");
  return "192.0.2.2";
}

// In milliseconds for 256 MiB, at the rate of one second. The server takes one client at a time, and listens anew for
// each.
double time_transfer(Guest& guest, const std::string& client, const std::string& server) {
  guest.await(
      fmt::format("{} iperf3 -c {} -p 80 -R -t 1 --connect-timeout 2000 -J >/run/result && "
                  "! grep -q '\"error\"' /run/result",
                  on_host(client), server));
  const json::value result = must(parse_json(guest.sh("cat /run/result")));
  return 1000.0 * 8 * (256 << 20) / result.at_pointer("/end/sum_received/bits_per_second").to_number<double>();
}

}  // namespace

Figures measure_wireguard() {
  // The guest's clock counts instructions, and its processor has the vector instructions that WireGuard's cipher uses.
  Guest guest{{.release = "debian13",
               .machine = {"-m", "1024", "-cpu", "max", "-icount", "shift=0,sleep=off"},
               .timeout = 10min}};
  join_second_node(guest);
  guest.sh(R"(for n in 1 2; do
      ip netns add empty$n; ip -n outside link add empty$n up master switch type veth peer eth0 netns empty$n
      ip -n empty$n addr add 10.0.0.1$n/24 dev eth0; ip -n empty$n link set eth0 up
    done)");
  const std::string on_node = link_by_hand(guest, "a", "b", 1);
  const std::string on_empty_host = link_by_hand(guest, "empty1", "empty2", 11);
  guest.write("/run/server.yaml", PodBuilder{"server", {"iperf3", "-s", "-p", "80"}}
                                          .spec("nodeName", "b")
                                          .metadata("labels", "{app: server}")
                                          .metadata("annotations", "{podkeeper/network: pod}")
                                          .yaml() +
                                      "\n---\n" + service("server"));
  guest.sh("podkeeper apply -f /run/server.yaml");
  const std::string address = at_path(guest.document("get service server"), "spec.clusterIP").string();

  std::vector<double> through;
  std::vector<double> beside;
  std::vector<double> alone;
  for (int sample = 0; sample < 5; ++sample) {
    through.push_back(time_transfer(guest, "a", address));
    beside.push_back(time_transfer(guest, "a", on_node));
    alone.push_back(time_transfer(guest, "empty1", on_empty_host));
  }
  const auto against = [&](const char* floor_name, double floor) {
    return Figure{"256 MiB through a Service, in a guest", median(through), "ms", floor, floor_name, floor / 0.9};
  };
  return {against("bare WireGuard", median(beside)), against("the same with no netfilter", median(alone))};
}

}  // namespace podkeeper::testing
