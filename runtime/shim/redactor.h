#pragma once

#include <set>

#include "base/text.h"

namespace podkeeper::runtime {

// Blanks secret values out of text that will reach events and statuses. It works by lines, as programs print them.
class Redactor {
 public:
  void learn(const std::vector<std::string>& secrets) {
    for (const std::string& secret : secrets) {
      for (const std::string_view line : split(secret, '\n')) {
        if (trim(line).size() >= kShortest) longest_ = std::max(longest_, lines_.emplace(trim(line)).first->size());
      }
    }
  }

  // Returns the last `kept` bytes, redacted. A secret that begins before them is blanked too, so no part of one stays
  // visible.
  std::string clean(std::string_view text, std::size_t kept = std::string_view::npos) const {
    std::vector<bool> hidden(text.size());
    for (const std::string& line : lines_) {
      for (auto at = text.find(line); at != std::string_view::npos; at = text.find(line, at + 1))
        std::fill_n(hidden.begin() + static_cast<std::ptrdiff_t>(at), line.size(), true);
    }
    std::string shown;
    bool blanking = false;
    for (std::size_t at = text.size() - last_bytes(text, kept).size(); at < text.size(); ++at) {
      if (!hidden[at]) shown += text[at];
      if (hidden[at] && !blanking) shown += "***";
      blanking = hidden[at];
    }
    return shown;
  }

  // How much of a stream's end clean() needs to be given.
  std::size_t needed_for(std::size_t kept) const { return kept + longest_; }

  // Keeps the end of a stream, which is where a program says why it failed.
  void append(std::string& tail, std::string_view text, std::size_t kept) const {
    tail += text;
    if (tail.size() > 2 * needed_for(kept)) tail.erase(0, tail.size() - needed_for(kept));
  }

 private:
  // Anything shorter occurs in ordinary text, where blanking it would give it away.
  static constexpr std::size_t kShortest = 4;

  std::set<std::string, std::less<>> lines_;
  std::size_t longest_ = 0;
};

}  // namespace podkeeper::runtime
