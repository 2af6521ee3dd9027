#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace podkeeper::cli {

// Returns a copy of the command line, and overwrites the value of --join in the original, which any user can read in
// /proc/PID/cmdline for as long as the process runs.
inline std::vector<std::string> copy_and_hide_token(int argc, char** argv) {
  constexpr std::string_view kJoined = "--join=";
  std::vector<std::string> words{argv, argv + argc};
  for (std::size_t index = 1; index < words.size(); ++index) {
    const bool is_joined = words[index].starts_with(kJoined);
    if (is_joined || words[index - 1] == "--join")
      std::fill(argv[index] + (is_joined ? kJoined.size() : 0), argv[index] + words[index].size(), 'x');
  }
  return words;
}

}  // namespace podkeeper::cli
