#pragma once

#include <list>

#include "agent/control/control.h"
#include "agent/node/node.h"
#include "base/loop/acceptor.h"
#include "base/loop/channel.h"

namespace podkeeper::agent {

class ControlServer {
 public:
  // Without an answer, the client waits for broadcast(). The server adds the pods to the replies that list them.
  using Handler = std::function<std::optional<Reply>(const ControlRequest&)>;

  ControlServer(EventLoop& loop, UniqueFd listener, Handler handler, const Node& node);

  bool has_clients(Verb verb) const;
  // To every client that is still connected and asked with this verb.
  void broadcast(Verb verb, const Reply& reply);

 private:
  struct Client {
    Verb verb = Verb::kUnknown;
    std::optional<Channel> channel;
    // While its list of pods is being made:
    std::vector<std::string> unlisted;  // Their uids, the next one last.
    std::string reply;
    std::vector<std::string> later_broadcasts;
    std::optional<Timer> next_batch;
  };

  void accept(UniqueFd socket);
  void answer(Client& client, const ControlRequest& request);
  void list_batch(Client& client) const;

  EventLoop& loop_;
  Handler handler_;
  const Node& node_;
  std::list<Client> clients_;
  Acceptor acceptor_;
};

}  // namespace podkeeper::agent
