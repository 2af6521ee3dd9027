#include "base/loop/address_watch.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

namespace podkeeper {

AddressWatch::AddressWatch(EventLoop& loop, Callback on_change)
    : socket_{::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE)} {
  const sockaddr_nl groups{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_IPV4_IFADDR};
  if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) return;
  watch_.emplace(loop, socket_.get(), POLLIN, [this, on_change = std::move(on_change)] {
    if (read_changes()) on_change();
  });
}

bool AddressWatch::read_changes() const {
  // Each change is a datagram of its own, and only its beginning is needed.
  struct {
    nlmsghdr header;
    ifaddrmsg address;
  } change{};
  bool has_changed = false;
  while (::recv(socket_.get(), &change, sizeof change, 0) > 0) {
    std::array<char, IF_NAMESIZE> device{};
    ::if_indextoname(change.address.ifa_index, device.data());
    has_changed = has_changed || !std::string_view{device.data()}.starts_with("podkeeper");
  }
  // ENOBUFS means that the kernel has dropped some changes.
  return has_changed || errno == ENOBUFS;
}

}  // namespace podkeeper
