#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"

namespace podkeeper::runtime {

// Blanks secret values out of text that will reach events and statuses. It works by lines, since programs print them
// so.
class Redactor {
 public:
  void learn(const std::vector<std::string>& secrets) {
    for (const std::string& secret : secrets) {
      for (const std::string_view line : split(secret, '\n')) {
        if (trim(line).size() >= kShortest) lines_.emplace_back(trim(line));
      }
    }
    // Longest first, since one may be part of another.
    std::ranges::sort(lines_, [](const std::string& left, const std::string& right) {
      return left.size() != right.size() ? left.size() > right.size() : left < right;
    });
    lines_.erase(std::ranges::unique(lines_).begin(), lines_.end());
  }

  std::string clean(std::string text) const {
    for (const std::string& line : lines_) {
      for (auto at = text.find(line); at != std::string::npos; at = text.find(line, at + kBlank.size()))
        text.replace(at, line.size(), kBlank);
    }
    return text;
  }

  // Keeps the end of a stream, which is where a program says why it failed. Cutting comes after cleaning, and leaves
  // room for the longest secret to complete, so that no part of one is left standing.
  void append(std::string& tail, std::string_view text, std::size_t kept) const {
    tail = clean(std::move(tail.append(text)));
    tail = std::string{last_bytes(tail, std::max(kept, lines_.empty() ? 0 : lines_.front().size()))};
  }

 private:
  // Anything shorter occurs in ordinary text, where blanking it would give it away.
  static constexpr std::size_t kShortest = 4;
  static constexpr std::string_view kBlank = "***";

  std::vector<std::string> lines_;
};

}  // namespace podkeeper::runtime
