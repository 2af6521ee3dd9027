#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/unique_fd.h"

namespace podkeeper {

// Whole messages over a non-blocking stream socket, each behind its length as four little-endian bytes.
class MessageSocket {
 public:
  explicit MessageSocket(UniqueFd socket) : socket_{std::move(socket)} {}

  int fd() const { return socket_.get(); }
  // What to poll() for.
  short events() const;

  // Writes what the socket takes, and keeps the rest for flush().
  // A connection's first message may hand over up to three descriptors.
  void send(std::string_view message, const std::vector<int>& descriptors = {});
  void flush();
  std::size_t unsent_bytes() const { return outgoing_.size(); }

  // The next message, if all of it has come.
  std::optional<std::string> receive();
  std::vector<UniqueFd> take_descriptors() { return std::exchange(descriptors_, {}); }
  // True once receive() has returned all that the peer will ever send.
  bool closed() const { return closed_; }

 private:
  ssize_t read_some();
  std::optional<std::string> take_buffered();

  UniqueFd socket_;
  std::string incoming_;
  std::string outgoing_;
  std::vector<UniqueFd> descriptors_;
  bool closed_ = false;
};

}  // namespace podkeeper
