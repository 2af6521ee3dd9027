#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/os/files.h"

namespace podkeeper {

class Inotify {
 public:
  struct Event {
    int watch;
    std::uint32_t mask;
    std::string name;  // Empty when the event is about the watched file itself.
  };

  static Result<Inotify> open();

  int fd() const { return fd_.get(); }
  // Adds to the mask of a file that is watched already.
  Result<int> add(const Path& path, std::uint32_t mask) const;
  void remove(int watch) const;
  // All that is queued, without waiting.
  std::vector<Event> drain() const;

 private:
  explicit Inotify(UniqueFd fd) : fd_{std::move(fd)} {}
  UniqueFd fd_;
};

}  // namespace podkeeper
