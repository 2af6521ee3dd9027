#include "tests/support/real_etcd.h"

#include <csignal>

#include <fmt/core.h>

namespace podkeeper::testing {
namespace {

std::string url(const std::string& host, int port) { return fmt::format("http://{}:{}", host, port); }

}  // namespace

Argv in_network(const std::string& name, Argv argv) {
  if (path_exists("/run/netns/" + name)) argv.insert(argv.begin(), {"nsenter", "--net=/run/netns/" + name});
  return argv;
}

RealEtcd::RealEtcd(const std::vector<std::string>& hosts, Argv flags, const Path& parent)
    : hosts_{hosts}, flags_{std::move(flags)}, folder_{parent}, processes_(hosts.size()) {
  std::signal(SIGPIPE, SIG_IGN);
  for (std::size_t member = 0; member < hosts_.size(); ++member) start(member);
  await_health();
}

std::string RealEtcd::urls() const {
  std::vector<std::string> all(hosts_.size());
  std::ranges::transform(hosts_, all.begin(), [](const std::string& host) { return url(host, 2379); });
  return join(all, ",");
}

coordinator::EtcdMembers RealEtcd::members() const {
  api::EtcdSettings settings;
  for (const std::string& host : hosts_) must(settings.add_member(url(host, 2379)));
  return must(coordinator::EtcdMembers::of(settings));
}

void RealEtcd::start(std::size_t member) {
  std::vector<std::string> peers(hosts_.size());
  std::ranges::transform(hosts_, peers.begin(), [](const std::string& host) { return host + "=" + url(host, 2380); });
  const std::string& host = hosts_.at(member);
  Argv argv{build_dir() / "servers/usr/bin/etcd",
            "--name=" + host,
            "--data-dir=" + (folder_ / host).native(),
            "--listen-client-urls=" + url(host, 2379),
            "--advertise-client-urls=" + url(host, 2379),
            "--listen-peer-urls=" + url(host, 2380),
            "--initial-advertise-peer-urls=" + url(host, 2380),
            "--initial-cluster=" + join(peers, ",")};
  argv.insert(argv.end(), flags_.begin(), flags_.end());
  processes_.at(member).emplace(in_network(host, argv));
}

Result<json::value> RealEtcd::ask(std::size_t member, std::string_view method, const json::value& body) const {
  return coordinator::BlockingEtcd{{{members().endpoints.at(member)}}}.call(method, body);
}

void RealEtcd::await_health() const {
  for (std::size_t member = 0; member < hosts_.size(); ++member)
    await("etcd to work", [&] { return static_cast<bool>(ask(member, "kv/range", coordinator::etcd::range("a"))); });
}

std::size_t RealEtcd::leader() const {
  for (std::size_t member = 0; member < hosts_.size(); ++member) {
    const json::value status = must(ask(member, "maintenance/status", json::object{}));
    if (JsonView{status}["leader"].text() == JsonView{status}["header"]["member_id"].text()) return member;
  }
  throw std::runtime_error{"etcd has no leader"};
}

json::value RealEtcd::call(std::string_view method, const json::value& body) const {
  return must(coordinator::BlockingEtcd{members()}.call(method, body));
}

}  // namespace podkeeper::testing
