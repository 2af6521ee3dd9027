#pragma once

#include "base/loop/acceptor.h"
#include "runtime/dns/zone.h"

namespace podkeeper::runtime {

// Answers on port 53 of one address. The cluster's names are answered over UDP on the loop; whatever may have to wait
// gets a thread, so that a dead upstream server costs them nothing. Nothing is cached.
class NameServer {
 public:
  explicit NameServer(EventLoop& loop);

  void set_zone(Zone zone);
  // Does nothing if it is listening there already.
  Result<void> listen(Ipv4 address);

 private:
  struct Shared;

  void answer_datagram();
  void answer_stream(UniqueFd connection);
  bool start_thread(Callback work);

  EventLoop& loop_;
  std::shared_ptr<Shared> shared_;  // With the threads, as is the socket.
  Ipv4 address_;
  std::shared_ptr<UniqueFd> datagrams_;
  std::optional<FdWatch> datagram_watch_;
  std::optional<Acceptor> acceptor_;
};

}  // namespace podkeeper::runtime
