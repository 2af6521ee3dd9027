#include "base/loop/inotify.h"

#include <sys/inotify.h>

#include <array>

namespace podkeeper {

Result<Inotify> Inotify::open() {
  UniqueFd fd{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  if (!fd) return os_error("create", "an inotify instance (see the sysctl fs.inotify.max_user_instances)");
  return Inotify{std::move(fd)};
}

Result<int> Inotify::add(const Path& path, std::uint32_t mask) const {
  const int watch = ::inotify_add_watch(fd(), path.c_str(), mask | IN_MASK_ADD);
  if (watch < 0) return os_error("watch", path);
  return watch;
}

void Inotify::remove(int watch) const { ::inotify_rm_watch(fd(), watch); }

std::vector<Inotify::Event> Inotify::drain() const {
  std::vector<Event> events;
  alignas(inotify_event) std::array<char, 8192> buffer;
  for (ssize_t count = 0; (count = ::read(fd(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + count;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      events.push_back({event->wd, event->mask, event->len > 0 ? event->name : ""});
      next += sizeof *event + event->len;
    }
  }
  return events;
}

}  // namespace podkeeper
