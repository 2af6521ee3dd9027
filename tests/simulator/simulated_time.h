#pragma once

#include <functional>
#include <map>
#include <random>

#include "base/time.h"

namespace podkeeper::testing {

// True time, which no machine knows, and the one source of chance.
class SimulatedTime {
 public:
  explicit SimulatedTime(unsigned seed) : random_{seed} {}

  Duration now() const { return now_; }
  void after(Duration delay, std::function<void()> effect) { future_.emplace(now_ + delay, std::move(effect)); }
  std::optional<Duration> next_event() const {
    return future_.empty() ? std::nullopt : std::optional{future_.begin()->first};
  }
  void move_to(Duration time) { now_ = std::max(now_, time); }
  void run_next() { future_.extract(future_.begin()).mapped()(); }

  // These do not use the standard distributions, whose results differ between libraries.
  int below(int limit) { return static_cast<int>(random_() % limit); }
  Duration up_to(Duration longest) { return Duration{random_() % (longest.count() + 1)}; }

 private:
  Duration now_{};
  std::multimap<Duration, std::function<void()>> future_;
  std::mt19937_64 random_;
};

// A machine's clock, which runs a little fast or slow.
struct Drift {
  std::int64_t per_mille = 0;

  Duration shown_at(Duration true_time) const { return true_time * (1000 + per_mille) / 1000; }
  Duration when_it_shows(Duration shown) const { return shown * 1000 / (1000 + per_mille) + 2ns; }
};

}  // namespace podkeeper::testing
