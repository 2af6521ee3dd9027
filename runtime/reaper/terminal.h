#pragma once

#include <poll.h>
#include <spawn.h>

#include <array>
#include <string_view>

namespace podkeeper::runtime {

// A terminal of the container's own for the command, joined to the caller's, which is raw and is this process's
// standard input and output. crun could make one too, but exits without reading what the command wrote last.
class Terminal {
 public:
  Terminal() = default;
  Terminal(const Terminal&) = delete;

  // Makes it the standard streams of the process that is spawned with `actions`, which must begin a session. False
  // if that fails. Until then, the other methods do nothing.
  bool open(posix_spawn_file_actions_t& actions);
  bool is_open() const { return master_ >= 0; }
  void copy_size() const;

  pollfd input_event() const { return input_.event(); }
  pollfd output_event() const { return output_.event(); }
  // Passes some input and some output on, without waiting.
  void advance();
  // Sends the caller the rest of what was written, and then hangs up on whoever is left. A caller that does not read is
  // waited for until the peer of the socket `link` shuts it down.
  void finish(int link);

 private:
  class Flow {
   public:
    void join(int from, int to);
    pollfd event() const { return unsent_.empty() ? pollfd{from_, POLLIN, 0} : pollfd{to_, POLLOUT, 0}; }
    // False if there was nothing to pass on. What a closed end cannot take is dropped.
    bool advance();

   private:
    int from_ = -1;
    int to_ = -1;
    std::array<char, 4096> buffer_{};
    std::string_view unsent_;
  };

  int master_ = -1;
  int slave_ = -1;  // Held, so that the terminal stays up while the command has closed it.
  Flow input_;
  Flow output_;
};

}  // namespace podkeeper::runtime
