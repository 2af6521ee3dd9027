#pragma once

#include <functional>
#include <list>
#include <optional>

#include "agent/control/control.h"
#include "base/loop/acceptor.h"
#include "base/loop/channel.h"

namespace podkeeper::agent {

class ControlServer {
 public:
  // Without an answer, the client waits for broadcast().
  using Handler = std::function<std::optional<Reply>(Verb)>;

  ControlServer(EventLoop& loop, UniqueFd listener, Handler handler, ManifestDirectory* directory = nullptr);

  bool has_clients(Verb verb) const;
  // To every client that is still connected and asked with this verb.
  void broadcast(Verb verb, const Reply& reply);

 private:
  struct Client {
    Verb verb = Verb::kUnknown;
    std::optional<Channel> channel;
  };

  void accept(UniqueFd socket);

  EventLoop& loop_;
  Handler handler_;
  ManifestDirectory* directory_;
  std::list<Client> clients_;
  Acceptor acceptor_;
};

}  // namespace podkeeper::agent
