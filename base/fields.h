// A record lists its stored fields once, and each codec walks that list:
//
//   static void fields(auto& self, auto visit) { visit("run", self.run); }
//
// A reader skips the names that it does not know and leaves absent fields at their defaults, so a field may be added
// without a new format version. A name, once released, keeps its meaning.
#pragma once

#include <optional>
#include <vector>

namespace podkeeper {

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <class T>
inline constexpr bool kIsVector = false;
template <class T>
inline constexpr bool kIsVector<std::vector<T>> = true;

template <class T>
concept IsTimePoint = requires(T time) { time.time_since_epoch(); };

}  // namespace podkeeper
