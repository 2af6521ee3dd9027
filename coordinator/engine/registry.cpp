#include "coordinator/engine/registry.h"

#include <fmt/core.h>

#include "coordinator/kinds/all.h"

namespace podkeeper::coordinator {
namespace {

// The time and count in a uid that new_uid() made; otherwise zero.
std::uint64_t stamp_in(std::string_view uid) {
  const auto parts = split(uid, '-');
  if (parts.size() != 5 || !parts[2].starts_with('7')) return 0;
  const std::string digits = fmt::format("{}{}{}", parts[0], parts[1], parts[2].substr(1));
  return std::strtoull(digits.c_str(), nullptr, 16);
}

}  // namespace

// UUID version 7: the time and a count come first.
std::string Registry::new_uid() {
  last_stamp_ = std::max(last_stamp_ + 1, static_cast<std::uint64_t>(now().wall.time_since_epoch() / 1ms) << 12U);
  const std::uint64_t rest = random_();
  return fmt::format("{:08x}-{:04x}-7{:03x}-{:04x}-{:012x}", last_stamp_ >> 28U, (last_stamp_ >> 12U) & 0xffffU,
                     last_stamp_ & 0xfffU, 0x8000U | (rest >> 50U), rest & 0xffff'ffff'ffffU);
}

std::string Registry::new_name(const ObjectKey& prefix) {
  // No vowels, so that it spells no word.
  constexpr std::string_view kLetters = "bcdfghjklmnpqrstvwxz2456789";
  ObjectKey key = prefix;
  do {
    key.name = prefix.name.substr(0, 58);
    for (std::size_t count = 0; count < kRandomLetters; ++count) key.name += kLetters[random_() % kLetters.size()];
  } while (cluster_.find(key) != nullptr);
  return key.name;
}

void Registry::commit(const ObjectKey& key, const StoredObjectPtr& object, const std::string& author) {
  Change change{cluster_.share(key), object, 0, author};
  if (!change.before && !change.after) return;
  change.revision = ++revision_;
  cluster_.set(key, object);
  on_change_(change);
}

void Registry::restore(const ObjectKey& key, const StoredObjectPtr& object, std::int64_t revision) {
  cluster_.set(key, object);
  revision_ = revision;
  // So that later uids sort later even if the clock has been set back since.
  if (object) last_stamp_ = std::max(last_stamp_, stamp_in(object->uid));
}

void Registry::load(json::value document, std::int64_t revision) {
  const StoredObjectPtr object = make_object(std::move(document), now().monotonic);
  restore(object->key, object, revision);
}

}  // namespace podkeeper::coordinator
