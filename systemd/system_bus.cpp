#include "systemd/system_bus.h"

#include <sys/stat.h>

#include <systemd/sd-bus.h>

#include "base/os/host.h"

namespace podkeeper::systemd {

// Keeps a bus that drops every connection from being asked in a tight loop.
constexpr Duration kReconnectDelay = 500ms;

SystemBus::SystemBus(EventLoop& loop, Callback on_connected, Callback on_disconnected)
    : loop_{loop},
      on_connected_{std::move(on_connected)},
      on_disconnected_{std::move(on_disconnected)},
      timer_{loop, [this] { bus_ != nullptr ? process() : connect(); }} {
  timer_.set(monotonic_now());
}

SystemBus::~SystemBus() { close(); }

void SystemBus::retry() {
  if (bus_ == nullptr) connect();
}

// While sd-bus waits for the bus to appear, its descriptor is an inotify instance.
bool SystemBus::has_socket() const {
  struct stat info{};
  return bus_ != nullptr && ::fstat(::sd_bus_get_fd(bus_), &info) == 0 && S_ISSOCK(info.st_mode);
}

void SystemBus::connect() {
  close();
  std::string address = environment_variable("DBUS_SYSTEM_BUS_ADDRESS");
  if (address.empty()) address = "unix:path=/run/dbus/system_bus_socket";
  const bool started = ::sd_bus_new(&bus_) >= 0 && ::sd_bus_set_address(bus_, address.c_str()) >= 0 &&
                       ::sd_bus_set_bus_client(bus_, 1) >= 0 && ::sd_bus_set_watch_bind(bus_, 1) >= 0 &&
                       ::sd_bus_start(bus_) >= 0;
  if (!started) close();
  if (!has_socket()) on_disconnected_();
  if (started) process();
}

void SystemBus::close() {
  watch_.reset();
  bus_ = ::sd_bus_close_unref(bus_);
  connected_ = false;
  calls_.clear();
  subscriptions_.clear();
}

void SystemBus::process() {
  watch_.reset();
  int result = 1;
  while (result > 0) {
    result = ::sd_bus_process(bus_, nullptr);
    if (result >= 0 && !connected_ && ::sd_bus_is_ready(bus_) > 0) {
      connected_ = true;
      on_connected_();
      result = 1;
    }
  }
  const int events = ::sd_bus_get_events(bus_);
  if (result < 0 || events < 0) {
    const bool was_connected = connected_;
    close();
    timer_.set(was_connected ? std::optional{monotonic_now() + kReconnectDelay} : std::nullopt);
    return on_disconnected_();
  }
  watch_.emplace(loop_, ::sd_bus_get_fd(bus_), static_cast<short>(events), [this] { process(); });
  std::uint64_t due = UINT64_MAX;
  ::sd_bus_get_timeout(bus_, &due);
  timer_.set(due == UINT64_MAX ? std::nullopt : std::optional{Instant{std::chrono::microseconds{due}}});
}

void SystemBus::call(const Endpoint& endpoint, const char* method, const std::function<void(Message)>& append,
                     OnReply on_reply) {
  const auto deliver = [](Message reply, void* data, sd_bus_error*) {
    Call& call = *static_cast<Call*>(data);
    const OnReply answer = std::move(call.on_reply);
    call.bus->calls_.remove_if([data](const Call& other) { return &other == data; });
    const sd_bus_error* error = ::sd_bus_message_get_error(reply);
    answer(error == nullptr ? Result{reply} : Error{error->message != nullptr ? error->message : error->name});
    return 0;
  };
  Message message = nullptr;
  int result = -ENOTCONN;
  if (connected_)
    result =
        ::sd_bus_message_new_method_call(bus_, &message, endpoint.service, endpoint.path, endpoint.interface, method);
  calls_.push_back({this, std::move(on_reply)});
  if (result >= 0) {
    append(message);
    result = ::sd_bus_call_async(bus_, nullptr, message, deliver, &calls_.back(), 0);
    timer_.set(monotonic_now());
  }
  ::sd_bus_message_unref(message);
  if (result >= 0) return;
  const OnReply answer = std::move(calls_.back().on_reply);
  calls_.pop_back();
  answer(os_error("call", method, -result));
}

void SystemBus::get_property(const Endpoint& endpoint, const char* name, OnReply on_reply) {
  call(
      {endpoint.service, endpoint.path, "org.freedesktop.DBus.Properties"}, "Get",
      [&](Message message) { ::sd_bus_message_append(message, "ss", endpoint.interface, name); },
      [on_reply = std::move(on_reply)](const Result<Message>& reply) {
        if (reply) ::sd_bus_message_enter_container(*reply, SD_BUS_TYPE_VARIANT, nullptr);
        on_reply(reply);
      });
}

void SystemBus::subscribe(const std::string& rule, OnSignal on_signal) {
  const auto deliver = [](Message signal, void* data, sd_bus_error*) {
    if (::sd_bus_message_get_destination(signal) == nullptr) (*static_cast<OnSignal*>(data))(signal);
    return 0;
  };
  subscriptions_.push_back(std::move(on_signal));
  ::sd_bus_add_match_async(bus_, nullptr, rule.c_str(), deliver, nullptr, &subscriptions_.back());
}

}  // namespace podkeeper::systemd
