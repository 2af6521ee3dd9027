#include "manifests/values/index_set.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podkeeper::manifests {

std::optional<IndexSet> IndexSet::parse(std::string_view text) {
  IndexSet set;
  if (text.empty()) return set;
  std::int64_t highest = -2;
  for (const std::string_view range : split(text, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_integer(ends.front());
    const auto last = parse_integer(ends.back());
    if (ends.size() > 2 || !first || !last || *first <= highest || *last < *first || *last > INT32_MAX)
      return std::nullopt;
    set.ranges_[*first == highest + 1 ? set.ranges_.rbegin()->first : *first] = *last;
    highest = *last;
  }
  return set;
}

std::string IndexSet::text() const {
  std::vector<std::string> parts;
  parts.reserve(ranges_.size());
  for (const auto& [first, last] : ranges_) {
    // As Kubernetes writes them, two neighbours are no range.
    parts.push_back(first == last ? std::to_string(first)
                                  : fmt::format("{}{}{}", first, last == first + 1 ? ',' : '-', last));
  }
  return join(parts, ",");
}

void IndexSet::insert(std::int64_t index) {
  if (contains(index)) return;
  const auto after = ranges_.extract(index + 1);
  const std::int64_t first = contains(index - 1) ? std::prev(ranges_.upper_bound(index))->first : index;
  ranges_[first] = after ? after.mapped() : index;
}

void IndexSet::cut_at(std::int64_t end) {
  ranges_.erase(ranges_.lower_bound(end), ranges_.end());
  if (contains(end)) ranges_.rbegin()->second = end - 1;
}

std::int64_t IndexSet::next_absent(std::int64_t index) const {
  const auto after = ranges_.upper_bound(index);
  return after == ranges_.begin() ? index : std::max(index, std::prev(after)->second + 1);
}

std::int64_t IndexSet::size() const {
  std::int64_t count = 0;
  for (const auto& [first, last] : ranges_) count += last - first + 1;
  return count;
}

std::int64_t IndexSet::count_shared_with(const IndexSet& other) const {
  std::int64_t count = 0;
  for (auto own = ranges_.begin(), theirs = other.ranges_.begin();
       own != ranges_.end() && theirs != other.ranges_.end(); ++(own->second < theirs->second ? own : theirs))
    count += std::max<std::int64_t>(std::min(own->second, theirs->second) - std::max(own->first, theirs->first) + 1, 0);
  return count;
}

}  // namespace podkeeper::manifests
