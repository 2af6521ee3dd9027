#include "base/os/message_socket.h"

#include <endian.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cassert>
#include <cstdint>
#include <cstring>

namespace podkeeper {
namespace {

using Length = std::uint32_t;
constexpr Length kLongestMessage = 256U << 20U;
constexpr std::size_t kMostDescriptors = 3;

struct alignas(cmsghdr) ControlBuffer : std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> {};

}  // namespace

short MessageSocket::events() const { return outgoing_.empty() ? POLLIN : POLLIN | POLLOUT; }

void MessageSocket::send(std::string_view message, const std::vector<int>& descriptors) {
  Length length = htole32(message.size());
  if (descriptors.empty()) {
    outgoing_.append(reinterpret_cast<const char*>(&length), sizeof length).append(message);
    return flush();
  }
  assert(outgoing_.empty() && descriptors.size() <= kMostDescriptors);
  iovec piece{&length, sizeof length};
  ControlBuffer control{};
  const std::size_t size = descriptors.size() * sizeof(int);
  const msghdr header{.msg_iov = &piece, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_SPACE(size)};
  cmsghdr* rights = CMSG_FIRSTHDR(&header);
  rights->cmsg_len = CMSG_LEN(size);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
  closed_ = ::sendmsg(fd(), &header, MSG_NOSIGNAL) != sizeof length;
  if (!closed_) outgoing_ = message;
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
    const ssize_t count = read_some();
    if (count < 0 && errno == EAGAIN) return std::nullopt;
    closed_ = count <= 0;
  }
}

ssize_t MessageSocket::read_some() {
  std::array<char, 8192> buffer;
  iovec piece{buffer.data(), buffer.size()};
  ControlBuffer control{};
  msghdr header{.msg_iov = &piece, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t count = ::recvmsg(fd(), &header, MSG_CMSG_CLOEXEC);
  if (count <= 0) return count;
  incoming_.append(buffer.data(), count);
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return count;
  for (std::size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
    int received = -1;
    std::memcpy(&received, CMSG_DATA(rights) + offset, sizeof received);
    descriptors_.emplace_back(received);
  }
  return count;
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
