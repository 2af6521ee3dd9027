// Probes and hooks take the replies that Go's client takes, such as those of a shell script behind netcat.
#include <poll.h>
#include <sys/socket.h>

#include <list>
#include <thread>

#include "api/net/address.h"
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

// Sends the same bytes to every client, one at a time.
class CannedServer {
 public:
  explicit CannedServer(std::string reply) : reply_{std::move(reply)} {}
  CannedServer(const CannedServer&) = delete;

  std::string handler(const std::string& more) const {
    return "httpGet: {port: " + std::to_string(api::local_port(listener_.get())) + more + "}";
  }

 private:
  void serve(const std::stop_token& stop) const {
    while (!stop.stop_requested()) {
      if (pollfd entry{listener_.get(), POLLIN, 0}; ::poll(&entry, 1, 20) != 1) continue;
      const UniqueFd client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      std::array<char, 4096> request{};
      ::recv(client.get(), request.data(), request.size(), 0);
      for (const char byte : reply_) ::send(client.get(), &byte, 1, MSG_NOSIGNAL);
    }
  }

  std::string reply_;
  UniqueFd listener_ = must(api::listen_tcp({"127.0.0.1", 0}));
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

class LenientHttp : public RunningNodeTest {
 protected:
  // A pod whose readiness probe and preStop hook get this reply.
  std::string pod_answered_by(const std::string& reply, const std::string& more = "") {
    const std::string handler = servers_.emplace_back(reply).handler(more);
    const std::string name = "app" + std::to_string(servers_.size());
    node->write(node->pod(name)
                    .with("readinessProbe", "{" + handler + ", periodSeconds: 1, timeoutSeconds: 10}")
                    .with("lifecycle", "{preStop: {" + handler + "}}"));
    return name;
  }

 private:
  std::list<CannedServer> servers_;
};

TEST_F(LenientHttp, ASloppyReplyPassesAProbeAndAHook) {
  for (const char* reply :
       {"HTTP/1.1 200 OK\n\nok\n", "HTTP/1.1 200\r\n\r\n", "HTTP/1.0  204\nContent-Length: 0\r\n\n",
        "HTTP/1.1 100\n\nHTTP/1.1 200 OK\nOdd Name : x\n folded\nTransfer-Encoding: chunked\n\n2\r\nok\r\n0\r\n\r\n"}) {
    const std::string pod = pod_answered_by(reply);
    node->await_ready(pod);
    node->remove(pod);
    node->await_output({"describe", "pod", pod}, "preStop hook of container main exited with code 0");
  }
}

TEST_F(LenientHttp, AHostNameAHugeLengthAndABodyCutShortPass) {
  node->await_ready(pod_answered_by("HTTP/1.1 200 OK\n\n", ", host: localhost, path: 'a b|%'"));
  node->await_ready(pod_answered_by("HTTP/1.1 200 OK\nContent-Length: 9000000000000\n\nok"));
  node->await_ready(pod_answered_by("HTTP/1.1 200 OK\nContent-Length: 9\n\nok"));
}

TEST_F(LenientHttp, AFailureAndWhatIsNotHttpStillFail) {
  for (const auto& [reply, complaint] :
       {std::pair{"HTTP/1.1 503\n\n", "statuscode: 503"}, std::pair{"SSH-2.0-OpenSSH\r\n", "it begins with \"SSH-2.0"},
        std::pair{"HTTP/1.1 2000 OK\r\n\r\n", "the reply is not HTTP"},
        std::pair{"HTTP/1.1 200 OK\n", "without a reply"},
        std::pair{"HTTP/1.1 302\nLocation: /again\n\n", "stopped after 10 redirects"}})
    node->await_output({"describe", "pod", pod_answered_by(reply)}, complaint);
}

}  // namespace
}  // namespace podkeeper::testing
