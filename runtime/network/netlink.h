// Requests to the kernel, through libmnl.
#pragma once

#include <arpa/inet.h>
#include <libmnl/libmnl.h>

#include <array>
#include <functional>
#include <vector>

#include "base/ipv4.h"
#include "base/os/unique_fd.h"
#include "base/result.h"

namespace podkeeper::runtime {

class NetlinkMessage {
 public:
  template <class Header>
  NetlinkMessage(int type, unsigned flags, const Header& header) {
    mnl_nlmsg_put_header(bytes_.data());
    get()->nlmsg_type = type;
    get()->nlmsg_flags = flags | NLM_F_REQUEST | NLM_F_ACK;
    append(header);
  }

  template <class Header>
  void append(const Header& header) {
    std::memcpy(mnl_nlmsg_put_extra_header(get(), sizeof header), &header, sizeof header);
  }
  template <class T>
  NetlinkMessage& put(int type, const T& value) {
    return put_bytes(type, &value, sizeof value);
  }
  NetlinkMessage& put(int type, const std::string& text) { return put_bytes(type, text.c_str(), text.size() + 1); }
  NetlinkMessage& put(int type, Ipv4 address) { return put(type, htonl(address.bits)); }
  NetlinkMessage& put_bytes(int type, const void* data, std::size_t size);
  NetlinkMessage& nest(int type, const std::function<void()>& fill);

  nlmsghdr* get() { return reinterpret_cast<nlmsghdr*>(bytes_.data()); }

 private:
  alignas(nlmsghdr) std::array<char, 1024> bytes_{};
};

// Reads a reply without a check at every step: what is absent reads as empty, or as zero.
class Attributes {
 public:
  Attributes(const nlmsghdr& reply, std::size_t header_size);

  Attributes operator[](int type) const;
  std::vector<Attributes> items() const;
  std::string_view bytes() const { return bytes_; }
  std::string text() const { return std::string{bytes_.substr(0, bytes_.find('\0'))}; }
  Ipv4 address() const { return {ntohl(as<std::uint32_t>())}; }
  template <class T>
  T as() const {
    T value{};
    bytes_.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

 private:
  explicit Attributes(std::string_view bytes) : bytes_{bytes} {}
  // Until `visit`, which gets each one's type and content, returns false.
  void for_each(const std::function<bool(int, Attributes)>& visit) const;

  std::string_view bytes_;
};

class Netlink {
 public:
  explicit Netlink(UniqueFd socket) : socket_{std::move(socket)} {}
  static Result<Netlink> open(int family);

  // Blocks until the kernel is done. `what` is for the error, as in "create podkeeper0".
  Result<void> ask(NetlinkMessage& request, const std::string& what,
                   std::function<void(const nlmsghdr&)> on_reply = nullptr) const;

 private:
  UniqueFd socket_;
};

}  // namespace podkeeper::runtime
