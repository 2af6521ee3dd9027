#pragma once

#include <sys/socket.h>

#include "tests/cluster/network_fixture.h"

namespace podkeeper::testing {

// Three nodes, and a Redis on a local claim of b that syncs each write before it answers.
class VolumeTest : public NetworkTest {
 protected:
  // A second copy of it, on any node, finds the lock taken.
  PodBuilder redis() const {
    const std::string script = fmt::format(
        "exec 9>{0}/lock; flock -n 9 || touch {0}/twice; exec redis-server --dir /data --appendonly yes --appendfsync "
        "always --protected-mode no",
        files.path().native());
    return PodBuilder{"db", {"sh", "-c", script}}
        .with("image", "redis")
        .with("readinessProbe", "{exec: {command: [redis-cli, -e, ping]}, periodSeconds: 1, timeoutSeconds: 10}")
        .with("volumeMounts", "[{name: data, mountPath: /data}]");
  }
  void start_on_b(const std::string& objects, const std::string& pod = "db-0") {
    kubectl("cordon a c");
    apply_all({objects, service("db", "ports: [{port: 6379}]")});
    kubectl("wait --for=create pod/" + pod);
    await_ready("pod/" + pod);
    kubectl("uncordon a c");
  }
  void start_redis() { start_on_b(redis().in_set("StatefulSet", 1, with_claim("local"))); }

  std::string home() { return field("pod/db-0", ".spec.nodeName"); }
  Path folder_on(const std::string& name, const std::string& claim = "data-db-0") {
    return node(name).state() / "volumes" / field("pvc/" + claim, ".spec.volumeName");
  }
  Finished volume(Argv words) {
    words.insert(words.begin(), "volume");
    return node().cli(std::move(words));
  }
  void succeed(const Argv& words) {
    const Finished finished = volume(words);
    if (finished.code != 0) throw std::runtime_error{finished.out + finished.err};
  }
  std::string ask_redis(const std::string& command) { return inside("db-0", "redis-cli " + command); }
  // A disk of that size for the node's local volumes.
  void give_small_disk(const std::string& name, const std::string& size) {
    shell(fmt::format("mkdir -p {0}; mount -t tmpfs -o size={1} small {0}", (node(name).state() / "volumes").native(),
                      size));
    mounts_.push_back(node(name).state() / "volumes");
  }
  void TearDown() override {
    for (const Path& mount : mounts_) run({"umount", "--lazy", mount});
    NetworkTest::TearDown();
  }

  std::vector<Path> mounts_;
};

// Counts in a Redis, each time on a new connection from the node a.
class Counter {
 public:
  explicit Counter(const std::string& address)
      : thread_{[this, address](const std::stop_token& stop) {
          // The pause leaves the processors to the nodes.
          for (; !stop.stop_requested(); std::this_thread::sleep_for(3ms)) count(address);
        }} {}

  void await_more() const {
    await("more writes", [this, before = acknowledged.load()] { return acknowledged > before + 10; }, 60s);
  }

  std::atomic<int> acknowledged;
  std::atomic<int> failed;
  std::atomic<int> lost;  // Answers that were no higher than the one before.

 private:
  void count(const std::string& address) {
    const auto socket = connect_to(address, 6379, SOCK_STREAM, 40s);
    const auto sent = socket ? write_all(socket->get(), "Redis", "INCR count\r\nQUIT\r\n") : socket.error();
    const std::string reply = sent ? read_all(socket->get(), "Redis").value_or("") : "";
    if (!reply.starts_with(':')) return void(++failed);
    const std::int64_t value = parse_integer(words(reply).front().substr(1)).value();
    if (std::exchange(last_, value) >= value) ++lost;
    ++acknowledged;
  }

  std::int64_t last_ = 0;
  std::jthread thread_;
};

}  // namespace podkeeper::testing
