#include "systemd/logind.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <systemd/sd-bus.h>

#include "base/text.h"
#include "systemd/logind_config.h"
#include "systemd/notify.h"

namespace podkeeper::systemd {
namespace {

using Message = SystemBus::Message;

constexpr Endpoint kLogind{"org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"};
constexpr Endpoint kManager{"org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                            "org.freedesktop.systemd1.Manager"};
constexpr const char* kStoredLock = "shutdown-lock";
// logind reloads asynchronously, and does not say when it has.
constexpr Duration kFirstRereadDelay = 20ms;
constexpr Duration kLastRereadDelay = 3s;

template <class T>
std::optional<T> read_value(const Result<Message>& message, char type) {
  T value{};
  if (!message || ::sd_bus_message_read_basic(*message, type, &value) <= 0) return std::nullopt;
  return value;
}

// Our drop-ins win over most others, and must not lower what somebody else asked for.
Duration limit_without_us() {
  Duration limit{};
  for (const DelaySetting& setting : delay_settings()) {
    if (setting.file.filename() != kOurDropIn) limit = setting.limit;
  }
  return limit;
}

}  // namespace

Logind::Logind(EventLoop& loop, Options options)
    : options_{std::move(options)},
      lock_{take_stored_descriptor(kStoredLock)},
      reread_{loop, [this] { read_limit(); }},
      bus_{loop, [this] { subscribe(); },
           [this] {
             asking_ = false;
             options_.on_status();
           }} {}

void Logind::subscribe() {
  bus_.subscribe(
      "type='signal',sender='org.freedesktop.login1',interface='org.freedesktop.login1.Manager',"
      "member='PrepareForShutdown'",
      [this](Message signal) {
        if (const auto preparing = read_value<int>(signal, SD_BUS_TYPE_BOOLEAN)) preparing_changed(*preparing != 0);
      });
  bus_.subscribe("type='signal',sender='org.freedesktop.DBus',member='NameOwnerChanged',arg0='org.freedesktop.login1'",
                 [this](Message signal) {
                   const char* owner = "";
                   ::sd_bus_message_read(signal, "sss", nullptr, nullptr, &owner);
                   if (*owner != '\0') return lock_and_query();
                   lock_error_ = "logind has stopped";
                   options_.on_status();
                 });
  lock_and_query();
}

// Takes the lock first, and then asks whether a shutdown has begun, so that none can begin unnoticed in between.
void Logind::lock_and_query() {
  raised_ = false;
  take_lock();
  bus_.get_property(kLogind, "PreparingForShutdown", [this](const Result<Message>& reply) {
    if (const auto preparing = read_value<int>(reply, SD_BUS_TYPE_BOOLEAN)) preparing_changed(*preparing != 0);
    read_limit();
  });
}

void Logind::take_lock() {
  asking_ = true;
  bus_.call(
      kLogind, "Inhibit",
      [](Message call) {
        ::sd_bus_message_append(call, "ssss", "shutdown", "podkeeper", "Stopping pods by priority", "delay");
      },
      [this](const Result<Message>& reply) {
        asking_ = false;
        const auto fd = read_value<int>(reply, SD_BUS_TYPE_UNIX_FD);
        UniqueFd lock{fd ? ::fcntl(*fd, F_DUPFD_CLOEXEC, 3) : -1};
        if (!lock) {
          lock_error_ = "logind gave no lock: " + (reply ? "its reply holds no descriptor" : reply.error().message);
          return;
        }
        lock_error_.clear();
        store_descriptor(kStoredLock, lock.get());
        lock_ = std::move(lock);
      });
}

void Logind::preparing_changed(bool preparing) {
  const bool called_off = std::exchange(preparing_, preparing) && !preparing;
  if (called_off && !asking_) lock_and_query();
  options_.on_preparing(preparing);
}

void Logind::release() {
  if (!lock_) return;
  drop_stored_descriptor(kStoredLock);
  lock_.reset();
  options_.on_status();
}

void Logind::reboot(const std::function<void(const Result<void>&)>& done) {
  if (!bus_.connected()) return done(Error{"the system bus cannot be reached; without logind, set rebootCommand"});
  const auto on_answer = [done](const Result<Message>& reply) {
    done(reply ? Result<void>{} : Error{"logind refuses: " + reply.error().message});
  };
  // logind does not hold a caller to the locks of its own user, and a package manager is root as we are.
  const auto on_locks = [this, done, on_answer](const Result<Message>& reply) {
    if (!reply) return on_answer(reply);
    std::array<const char*, 4> lock{};
    auto& [what, who, why, mode] = lock;
    ::sd_bus_message_enter_container(*reply, SD_BUS_TYPE_ARRAY, "(ssssuu)");
    while (::sd_bus_message_read(*reply, "(ssssuu)", &what, &who, &why, &mode, nullptr, nullptr) > 0) {
      if (std::string_view{mode}.starts_with("block") && std::ranges::count(split(what, ':'), "shutdown") > 0)
        return done(Error{quote(who) + " holds an inhibitor lock that blocks it: " + quote(why)});
    }
    bus_.call(kLogind, "Reboot", [](Message call) { ::sd_bus_message_append(call, "b", 0); }, on_answer);
  };
  bus_.call(kLogind, "ListInhibitors", [](Message) {}, on_locks);
}

void Logind::retry() {
  if (!bus_.connected()) return bus_.retry();
  if (preparing_ || asking_) return;
  if (!lock_ || !lock_error_.empty()) return lock_and_query();
  if (limit_ < options_.budget) read_limit();
}

void Logind::read_limit() {
  bus_.get_property(kLogind, "InhibitDelayMaxUSec", [this](const Result<Message>& reply) {
    limit_.reset();
    if (const auto micros = read_value<std::uint64_t>(reply, SD_BUS_TYPE_UINT64)) {
      limit_ = std::chrono::microseconds{std::min<std::uint64_t>(*micros, kLongestPeriod / 1us)};
    }
    const Duration wanted = std::max(options_.budget, limit_without_us());
    const bool too_low = limit_ && *limit_ < wanted && options_.may_raise_limit;
    if (too_low && !std::exchange(raised_, true)) raise_limit(wanted);
    if (too_low && reread_delay_ && *reread_delay_ <= kLastRereadDelay) {
      reread_.set(monotonic_now() + std::exchange(*reread_delay_, *reread_delay_ * 2));
    } else {
      reread_delay_.reset();
    }
    options_.on_status();
  });
}

void Logind::raise_limit(Duration wanted) {
  const auto written = write_delay_drop_in(wanted);
  raise_error_ = written ? "" : written.error().message;
  if (!written) return;
  reread_delay_ = kFirstRereadDelay;
  // Before systemd 253, logind's unit has no reload command.
  bus_.call(
      kManager, "KillUnit",
      [](Message call) { ::sd_bus_message_append(call, "ssi", "systemd-logind.service", "main", SIGHUP); },
      [this](const Result<Message>& reply) {
        if (!reply) raise_error_ = "logind could not be told to reload: " + reply.error().message;
      });
}

std::string Logind::explain_low_limit() const {
  if (!options_.may_raise_limit) return "raise InhibitDelayMaxSec in logind.conf";
  if (!raise_error_.empty()) return raise_error_;
  const auto settings = delay_settings();
  if (!settings.empty() && settings.back().limit < options_.budget) {
    return settings.back().file.native() + " overrides our drop-in; raise InhibitDelayMaxSec there";
  }
  return "logind has not reloaded its configuration yet";
}

LockStatus Logind::status() const {
  LockStatus status{.held = static_cast<bool>(lock_)};
  if (preparing_) return status;
  if (!bus_.connected()) {
    status.problem = "the system bus cannot be reached";
  } else if (!lock_error_.empty()) {
    status.problem = lock_error_;
  } else if (limit_ && *limit_ < options_.budget) {
    status.problem = "logind waits " + format_duration(*limit_) + " of the " + format_duration(options_.budget) +
                     " budget: " + explain_low_limit();
  }
  return status;
}

}  // namespace podkeeper::systemd
