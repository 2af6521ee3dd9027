#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace podkeeper::manifests {

// Indexes of a Job, as in "0,2-5". It holds ranges, so its size does not grow with the Job's completions.
class IndexSet {
 public:
  // Absent unless the ranges ascend, and have only 32-bit numbers.
  static std::optional<IndexSet> parse(std::string_view text);
  std::string text() const;

  void insert(std::int64_t index);
  // Keeps only the indexes below this one.
  void cut_at(std::int64_t end);

  bool contains(std::int64_t index) const { return next_absent(index) != index; }
  // The lowest index that it lacks, from this one on.
  std::int64_t next_absent(std::int64_t index) const;
  std::int64_t size() const;
  std::int64_t count_shared_with(const IndexSet& other) const;

 private:
  std::map<std::int64_t, std::int64_t> ranges_;  // From the first of each to its last. No two touch.
};

}  // namespace podkeeper::manifests
