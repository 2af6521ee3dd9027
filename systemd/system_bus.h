#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "base/loop/event_loop.h"
#include "base/result.h"

struct sd_bus;
struct sd_bus_message;

namespace podkeeper::systemd {

struct Endpoint {
  const char* service;
  const char* path;
  const char* interface;
};

// The system bus, on the loop. It waits for a bus that is not there yet, and connects again to one that restarts.
class SystemBus {
 public:
  using Message = sd_bus_message*;
  using OnReply = std::function<void(const Result<Message>&)>;
  using OnSignal = std::function<void(Message)>;

  // Subscriptions and unanswered calls end with a connection; `on_connected` is the place to make them.
  SystemBus(EventLoop& loop, Callback on_connected, Callback on_disconnected);
  SystemBus(const SystemBus&) = delete;
  ~SystemBus();

  // Starts afresh if the last attempt failed outright; a bus that is merely absent is already being watched for.
  void retry();
  bool connected() const { return connected_; }

  // `append` adds the arguments.
  void call(const Endpoint& endpoint, const char* method, const std::function<void(Message)>& append, OnReply on_reply);
  // The reply is positioned at the value, inside its variant.
  void get_property(const Endpoint& endpoint, const char* name, OnReply on_reply);
  // Only broadcasts count. The bus checks their sender against the rule, whereas anybody can address a signal to us.
  void subscribe(const std::string& rule, OnSignal on_signal);

 private:
  struct Call {
    SystemBus* bus;
    OnReply on_reply;
  };

  void connect();
  void close();
  void process();
  bool has_socket() const;

  EventLoop& loop_;
  Callback on_connected_;
  Callback on_disconnected_;
  sd_bus* bus_ = nullptr;
  bool connected_ = false;
  std::list<Call> calls_;
  std::list<OnSignal> subscriptions_;
  std::optional<FdWatch> watch_;
  Timer timer_;
};

}  // namespace podkeeper::systemd
