#pragma once

#include <map>
#include <set>

#include "api/net/connection.h"
#include "api/net/dialer.h"

namespace podkeeper::cli {

// The TCP connections at one end of a port-forward, which share one link to the other end. No handler is called from
// within a method, and a method does nothing for an id that is gone.
class Tunnels {
 public:
  using Id = std::uint32_t;

  struct Handlers {
    // If it returns false, that connection is not read until resume().
    std::function<bool(Id, std::string_view)> on_data;
    std::function<void(Id)> on_input_ended;
    // It was reset; or it could not be made, and then there is a message. It is gone.
    std::function<void(Id, const std::string&)> on_broken;
    // is_full(), size() or has_open_input() may have changed.
    Callback on_change;
  };

  Tunnels(EventLoop& loop, Handlers handlers) : loop_{loop}, handlers_{std::move(handlers)} {}

  void add(Id id, UniqueFd socket);
  // Connects to the loopback of this thread's network namespace.
  void dial(Id id, int port);

  void write(Id id, std::string_view data);
  // Half-closes it after what has been written. It is gone once its input has ended too.
  void end_output(Id id);
  // Closes it after what has been written, and calls no more handlers about it.
  void finish(Id id);
  void finish_all();
  void drop(Id id) { tunnels_.erase(id); }
  void resume();

  std::size_t size() const { return tunnels_.size(); }
  bool has_open_input() const;
  // Whether 4 MiB wait to be written, so that the link should not be read.
  bool is_full() const;

 private:
  struct Tunnel {
    std::size_t unsent_bytes() const { return connection ? connection->unsent_bytes() : early.size(); }

    std::optional<api::Dialer> dialer;
    std::string early;  // Written before the connection was made.
    std::optional<api::Connection> connection;
    bool has_input_ended = false;
    bool has_output_ended = false;
    bool is_finishing = false;
  };

  void break_off(Id id, const std::string& message);
  void drop_if_done(Id id);

  EventLoop& loop_;
  Handlers handlers_;
  std::map<Id, Tunnel> tunnels_;
  std::set<Id> paused_;
};

// When a port-forward ends, its connections have this long to pass on what is under way.
inline constexpr Duration kForwardWindDown = 10s;

}  // namespace podkeeper::cli
