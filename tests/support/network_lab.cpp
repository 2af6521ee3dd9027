#include "tests/support/network_lab.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>

#include <future>

#include <fmt/core.h>

#include "base/ipv4.h"

namespace podkeeper::testing {
namespace {

void enter(const std::string& host) {
  if (host != "a" && ::setns(must(open_file("/run/netns/" + host, O_RDONLY)).get(), CLONE_NEWNET) != 0)
    must(Result<void>{os_error("enter", host)});
}

// Makes the switch, and joins this host and the others to it.
std::string hosts_script(const std::string& others) {
  return "others='" + others + R"('
    ip netns add outside; ip -n outside link set lo up
    ip -n outside link add switch up type bridge; ip -n outside addr add 10.0.0.9/24 dev switch
    ip netns attach a $$; for host in $others; do ip netns add $host; done
    n=0; for host in a $others; do
      n=$((n + 1)); ip -n outside link add port$host up master switch type veth peer eth0 netns $host
      ip -n $host addr add 10.0.0.$n/24 dev eth0; ip -n $host link set eth0 up; ip -n $host link set lo up
      ip -n $host route add default via 10.0.0.9
    done)";
}

}  // namespace

void lay_out_hosts(RealCluster& cluster) {
  shell(hosts_script("b c"));
  for (const std::string name : {"b", "c"}) cluster[name].network = "/run/netns/" + name;
}

void join_second_node(Guest& guest) {
  guest.sh(hosts_script("b"));
  guest.sh(R"(echo 'listen: 10.0.0.1:7443' >>/etc/podkeeper/config.yaml; systemctl restart podkeeper)");
  guest.await("podkeeper token >/run/token");
  guest.sh(R"sh(mkdir -p /var/b/manifests; touch /var/b/config.yaml
    systemd-run -q -p Delegate=yes nsenter --net=/run/netns/b podkeeper --state-dir /var/b/state \
      --config /var/b/config.yaml agent --manifests /var/b/manifests --node-name b --join "$(cat /run/token)")sh");
  guest.await("podkeeper get node b");
}

std::string on_host(const std::string& host) { return "nsenter --net=/run/netns/" + host + " "; }

void run_on_host(const std::string& host, const std::function<void()>& work) {
  std::async(std::launch::async, [&] {
    enter(host);
    work();
  }).get();
}

Result<UniqueFd> connect_to(const std::string& address, int port, int type, Duration longest_wait) {
  const sockaddr_in place{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(Ipv4::parse(address).value().bits)}};
  const timeval timeout{longest_wait / 1s, 0};
  UniqueFd socket{::socket(AF_INET, type | SOCK_CLOEXEC, 0)};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &timeout, sizeof timeout);
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0)
    return os_error("connect to", address);
  return socket;
}

Result<std::string> read_http_body(int socket) {
  auto reply = read_all(socket, "the reply");
  if (!reply) return reply;
  if (!reply->starts_with("HTTP/1.1 200")) return Error{"the reply is " + quote(*reply)};
  return reply->substr(reply->find("\r\n\r\n") + 4);
}

Result<std::string> http_get(const std::string& address, int port, const std::string& path) {
  const auto socket = connect_to(address, port, SOCK_STREAM);
  if (!socket) return socket.error();
  if (const auto sent = write_all(socket->get(), "the request", "GET " + path + " HTTP/1.0\r\n\r\n"); !sent)
    return sent.error();
  return read_http_body(socket->get());
}

Load::Load(const std::vector<Source>& sources) : counts_(sources.size()) {
  for (const Source& source : sources) {
    threads_.emplace_back([this, source, index = threads_.size()](const std::stop_token& stop) {
      enter(source.host);
      // The pause leaves the processors to the nodes.
      for (; !stop.stop_requested(); std::this_thread::sleep_for(2ms)) {
        const auto body = http_get(source.address, source.port);
        const std::scoped_lock lock{mutex_};
        ++counts_[index];
        body ? void(++answers_[*body])
             : failures_.push_back(fmt::format("from {}: {}", source.host, body.error().message));
      }
    });
  }
}

void Load::await_more() const {
  constexpr int kMore = 50;
  std::unique_lock lock{mutex_};
  const std::vector<int> before = counts_;
  lock.unlock();
  await("more requests", [&] {
    const std::scoped_lock again{mutex_};
    return std::ranges::equal(counts_, before, [](int now, int then) { return now >= then + kMore; });
  });
}

std::map<std::string, int> Load::answers() const {
  const std::scoped_lock lock{mutex_};
  return answers_;
}

std::vector<std::string> Load::failures() const {
  const std::scoped_lock lock{mutex_};
  return failures_;
}

}  // namespace podkeeper::testing
