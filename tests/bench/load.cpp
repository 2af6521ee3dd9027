#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <iostream>
#include <thread>

#include "api/http/http_server.h"
#include "base/text.h"
#include "tests/bench/bench.h"

namespace podkeeper::testing {
namespace {

constexpr int kLoadPods = 1000;
constexpr int kPort = 7000;
constexpr Duration kWindow = 20s;

Duration own_threads_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return 1s * time.tv_sec + 1ns * time.tv_nsec;
}

// Accepts, counts and closes.
class Target {
 public:
  Target() : listener_{must(api::listen_tcp({"127.0.0.1", kPort}))} {
    ::fcntl(listener_.get(), F_SETFL, 0);
    thread_ = std::jthread{[this] {
      while (UniqueFd{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) ++accepted_;
    }};
  }
  Target(const Target&) = delete;
  ~Target() { ::shutdown(listener_.get(), SHUT_RDWR); }

  int accepted() const { return accepted_; }

 private:
  UniqueFd listener_;
  std::atomic<int> accepted_ = 0;
  std::jthread thread_;
};

// The share of a core for as many bare connections, in batches like the agent's.
double connect_floor() {
  constexpr int kBatches = 100;
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(kPort), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const Duration before = own_threads_cpu_time();
  for (int batch = 0; batch < kBatches; ++batch, rest(50ms)) {
    for (int count = 0; count < kLoadPods / 20; ++count) {
      const UniqueFd socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
      if (!socket || ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        must(Result<void>{os_error("connect to", "the target")});
    }
  }
  return 100 * in_seconds(own_threads_cpu_time() - before) / in_seconds(kBatches * 50ms);
}

double median_millis(const Argv& argv, int wanted_code) {
  std::vector<double> samples;
  for (int sample = 0; sample < 9; ++sample) {
    const Instant began = monotonic_now();
    const Process process{argv};
    siginfo_t info{};
    ::waitid(P_PID, process.pid(), &info, WEXITED | WNOWAIT);
    samples.push_back(in_millis(monotonic_now() - began));
    if (info.si_status != wanted_code) throw std::runtime_error{argv.front() + " failed: " + process.err()};
  }
  return median(samples);
}

}  // namespace

Figures measure_probes() {
  const Target target;
  RealNode node{kOnDisk};
  node.start_agent();
  for (int number = 0; number < kLoadPods; ++number) {
    node.write(node.pod("p" + std::to_string(number))
                   .with("readinessProbe", "{periodSeconds: 1, tcpSocket: {port: " + std::to_string(kPort) + "}}"));
  }
  await("the pods", [&] { return node.journal().entries().size() == kLoadPods; }, 5min);
  // Until as many closed connections linger in the kernel as ever will.
  rest(60s);

  const Duration cpu_before = cpu_time(node.agent().pid());
  const int probes_before = target.accepted();
  rest(kWindow);
  const double share = 100 * in_seconds(cpu_time(node.agent().pid()) - cpu_before) / in_seconds(kWindow);
  const auto probes = target.accepted() - probes_before;
  if (probes < kLoadPods * (kWindow / 1s) * 99 / 100)
    throw std::runtime_error{"only " + std::to_string(probes) + " probes came"};
  node.kill_agent();
  return {{"agent's CPU, 1,000 TCP probes a second", share, "%", connect_floor(), "connect() and close()", 10}};
}

Figures measure_validation() {
  const Path corpus = source_dir().parent_path() / "shared/corpus";
  const auto verdicts = read_file(corpus / "verdicts.tsv");
  if (!verdicts) {
    std::cerr << "Skipped: there is no corpus at " << corpus << '\n';
    return {};
  }
  Argv validate{built("podkeeper"), "validate"};
  Argv hash{"sha256sum"};
  for (const std::string_view line : split(trim(*verdicts), '\n'))
    hash.push_back(validate.emplace_back(corpus / split(line, '\t').front()));
  return {{"validating " + counted(hash.size() - 1, "file") + ", median", median_millis(validate, 1), "ms",
           median_millis(hash, 0), "sha256sum", 500}};
}

}  // namespace podkeeper::testing
