#include "tests/support/journal.h"

#include <algorithm>
#include <stdexcept>

#include "base/text.h"

namespace podkeeper::testing {

Journal::Journal(std::string_view text) {
  for (const std::string_view line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    const auto parts = words(line);
    if (parts.size() != 4) continue;
    entries_.push_back({Instant{Duration{parse_integer(parts[0]).value()}},
                        std::string{parts[1]} + " " + std::string{parts[2]},
                        static_cast<int>(parse_integer(parts[3]).value())});
  }
}

std::vector<std::string> Journal::events() const {
  std::vector<std::string> events;
  events.reserve(entries_.size());
  for (const Entry& entry : entries_) events.push_back(entry.event);
  return events;
}

std::vector<std::string> Journal::events_but_starts() const {
  std::vector<std::string> rest = events();
  std::erase_if(rest, [](const std::string& event) { return event.ends_with(" start"); });
  return rest;
}

int Journal::count(std::string_view event) const {
  return static_cast<int>(std::ranges::count(entries_, event, &Entry::event));
}

Journal::Entry Journal::last(std::string_view event) const {
  const auto found = std::ranges::find(entries_.rbegin(), entries_.rend(), event, &Entry::event);
  if (found == entries_.rend()) throw std::runtime_error{"no " + quote(event) + " among: " + join(events(), ", ")};
  return *found;
}

double Journal::seconds_between(std::string_view first, std::string_view second) const {
  return in_seconds(last(second).time - last(first).time);
}

}  // namespace podkeeper::testing
