#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "base/time.h"

namespace podkeeper::agent {

// Lets pods start highest priority first, and only a few at a time, so that a crowd of them does not hold up the loop.
class LaunchQueue {
 public:
  // Both may be repeated.
  void request(const std::string& uid, std::int64_t priority);
  void remove(const std::string& uid);

  // The pods that may launch now. Each holds back lower priorities until it is removed or takes too long.
  std::vector<std::string> admit(Instant now);
  std::optional<Instant> next_wake() const;

 private:
  using Place = std::tuple<std::int64_t, std::uint64_t, std::string>;  // Minus the priority, arrival, uid.

  struct Launch {
    std::int64_t priority;
    Instant deadline;
  };

  std::set<Place> waiting_;
  std::map<std::string, Place> places_;
  std::map<std::string, Launch> launching_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace podkeeper::agent
