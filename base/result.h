#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace podkeeper {

// What went wrong, where a caller acts on the difference.
enum class ErrorKind : std::uint8_t {
  kOther,
  kSystem,         // A system call failed. The error's number is its errno.
  kHttp,           // A server refused. The error's number is the HTTP status.
  kTimedOut,       // A peer did not answer in time.
  kInterrupted,    // Whoever asked for the work has gone.
  kInvalid,        // What was asked for cannot be sent or done as it is.
  kClosed,         // The peer closed the connection in an orderly way.
  kNotTls,         // The peer does not speak TLS.
  kNotRunning,     // The agent or the coordinator is not running on this machine.
  kInUse,          // Another process has the folder, the database or the image.
  kMissingTool,    // A program that we need is not installed.
  kDamaged,        // A stored file cannot be understood.
  kNewerFormat,    // A later release wrote it.
  kStoreNotEmpty,  // The store holds a cluster already.
  kStoreChanged,   // Another coordinator has written to the store.
  kUnreachable,    // etcd is out of reach, or has no quorum.
  kWrongCluster,   // The store is not this machine's, and no restart can fix that.
};

struct Error {
  std::string message;
  ErrorKind kind = ErrorKind::kOther;
  int number = 0;  // Read it through the functions below, which know what it means.

  bool is(ErrorKind other) const { return kind == other; }
  // Each is 0 for an error of another kind.
  int errno_value() const { return is(ErrorKind::kSystem) ? number : 0; }
  int http_status() const { return is(ErrorKind::kHttp) ? number : 0; }
  bool is_errno(int value) const { return errno_value() == value; }
  bool is_http(int status) const { return http_status() == status; }
  Error reworded(std::string text) const { return {std::move(text), kind, number}; }
};

inline Error errno_error(std::string message, int code) { return {std::move(message), ErrorKind::kSystem, code}; }
inline Error http_error(std::string message, int status) { return {std::move(message), ErrorKind::kHttp, status}; }

// "open cgroup <path>: Permission denied"
inline Error os_error(std::string_view action, const std::string& object, int code = errno) {
  return errno_error(std::string{action} + " " + object + ": " + std::strerror(code), code);
}

// A value, or the error that prevented it. To read the one that is absent is a bug, and throws.
template <class T, class E = Error>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_{std::in_place_index<0>, std::move(value)} {}
  Result(E error) : state_{std::in_place_index<1>, std::move(error)} {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const E& error() const { return std::get<1>(state_); }
  T value_or(const T& fallback) const { return *this ? **this : fallback; }

 private:
  std::variant<T, E> state_;
};

template <class E>
class [[nodiscard]] Result<void, E> {
 public:
  Result() = default;
  Result(E error) : error_{std::move(error)} {}

  explicit operator bool() const { return !error_; }
  const E& error() const { return error_.value(); }

 private:
  std::optional<E> error_;
};

}  // namespace podkeeper
