#include "base/message_socket.h"

#include <endian.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <cstring>

namespace podkeeper {
namespace {

using Length = std::uint32_t;
constexpr Length kLongestMessage = 256U << 20U;

}  // namespace

short MessageSocket::events() const { return outgoing_.empty() ? POLLIN : POLLIN | POLLOUT; }

void MessageSocket::send(std::string_view message) {
  const Length length = htole32(message.size());
  outgoing_.append(reinterpret_cast<const char*>(&length), sizeof length).append(message);
  flush();
}

void MessageSocket::flush() {
  while (!outgoing_.empty()) {
    const ssize_t count = ::send(fd(), outgoing_.data(), outgoing_.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN) return;
    // A peer that has gone is noticed by receive(), after the last that it sent.
    outgoing_.erase(0, count < 0 ? std::string::npos : count);
  }
  outgoing_.shrink_to_fit();
}

std::optional<std::string> MessageSocket::receive() {
  while (true) {
    if (auto message = take_buffered()) return message;
    if (closed_) return std::nullopt;
    std::array<char, 8192> buffer;
    const ssize_t count = ::recv(fd(), buffer.data(), buffer.size(), 0);
    if (count < 0 && errno == EAGAIN) return std::nullopt;
    closed_ = count <= 0;
    if (!closed_) incoming_.append(buffer.data(), count);
  }
}

std::optional<std::string> MessageSocket::take_buffered() {
  Length length = 0;
  if (incoming_.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, incoming_.data(), sizeof length);
  length = le32toh(length);
  if (length > kLongestMessage) closed_ = true;
  if (incoming_.size() - sizeof length < length) return std::nullopt;
  std::string message = incoming_.substr(sizeof length, length);
  incoming_.erase(0, sizeof length + length);
  if (incoming_.empty()) incoming_.shrink_to_fit();
  return message;
}

}  // namespace podkeeper
