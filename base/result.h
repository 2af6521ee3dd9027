#pragma once

#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace podkeeper {

struct Error {
  std::string message;
  int code = 0;  // The errno or the HTTP status behind it, if there is one.
};

// "open cgroup <path>: Permission denied"
inline Error os_error(std::string_view action, const std::string& object, int code = errno) {
  return {std::string{action} + " " + object + ": " + std::strerror(code), code};
}

// A value, or the reason why the world refused it. Reading the absent half is a broken invariant.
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
