#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/time.h"

namespace podkeeper {

// Names, each with the one time at which it next needs attention.
class Agenda {
 public:
  // Without a time, the name is removed.
  void set(const std::string& name, std::optional<Instant> time) {
    if (const auto old = times_.extract(name)) order_.erase({old.mapped(), name});
    if (!time) return;
    times_.emplace(name, *time);
    order_.emplace(*time, name);
  }

  bool contains(const std::string& name) const { return times_.contains(name); }

  std::optional<Instant> next() const { return order_.empty() ? std::nullopt : std::optional{order_.begin()->first}; }

  std::vector<std::string> take_due(Instant now) {
    std::vector<std::string> due;
    while (!order_.empty() && order_.begin()->first <= now) set(due.emplace_back(order_.begin()->second), std::nullopt);
    return due;
  }

 private:
  std::unordered_map<std::string, Instant> times_;
  std::set<std::pair<Instant, std::string>> order_;
};

}  // namespace podkeeper
