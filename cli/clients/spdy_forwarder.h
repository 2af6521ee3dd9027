#pragma once

#include "api/kube/spdy.h"
#include "cli/clients/tunnels.h"

namespace podkeeper::cli {

inline constexpr std::size_t kMostForwardedConnections = 1024;

// One end of a port-forward in SPDY. For each connection the client opens a stream for errors, and then one for data.
// The pod's end connects to the loopback of this thread's network namespace. Neither handler may destroy it.
class SpdyForwarder {
 public:
  enum class Side : std::uint8_t { kClient, kPod };

  struct Handlers {
    // The link has closed, and the connections have been given what came for them. It is called once.
    Callback on_end;
    // Optional: why a connection or the link has failed. The text is the peer's.
    std::function<void(std::string_view)> on_problem;
  };

  SpdyForwarder(EventLoop& loop, Side side, std::unique_ptr<api::Connection> link, Handlers handlers);

  // The client's: joins a local connection to a port of the pod.
  void forward(UniqueFd socket, int port);
  // The pod's: takes no more connections, and closes the link once the open ones have sent all that they have.
  void wind_down();

 private:
  using Id = Tunnels::Id;

  void receive(std::string_view bytes);
  void take(const api::SpdyEvent& event);
  void open(Id stream, const api::SpdyHeaders& headers);
  void end_error_stream(Id data_stream, const std::string& message = "");
  void report(std::string_view problem) const;
  void lose_link();
  void update();
  void end();

  Side side_;
  std::unique_ptr<api::Connection> link_;  // Null once it has closed.
  Handlers handlers_;
  api::SpdyReader reader_;
  api::SpdyWriter writer_;
  Tunnels tunnels_;
  Id last_stream_ = 0;
  std::map<std::string, Id> awaiting_data_;  // Error streams, by their request's id.
  std::map<Id, Id> error_streams_;           // Those that are open, by their data stream.
  bool is_paused_ = false;
  bool is_winding_down_ = false;
  Timer next_ping_;
  Timer deadline_;
};

}  // namespace podkeeper::cli
