// Network devices and their routes.
#pragma once

#include <linux/rtnetlink.h>

#include "runtime/network/netlink.h"

namespace podkeeper::runtime {

using MacAddress = std::array<std::uint8_t, 6>;

// A device's MAC address is derived from its IP address, so that no neighbour's cache is ever wrong, and nothing has to
// be learnt.
MacAddress mac_for(Ipv4 address);

struct Link {
  std::string name;
  int index = 0;
  int mtu = 0;
  std::string alias;
};

struct Route {
  Ipv4Range range;
  int link = 0;
  Ipv4 gateway;  // These two are zero for none.
  Ipv4 source;

  bool operator==(const Route&) const = default;
};

class Links {
 public:
  explicit Links(Netlink netlink) : netlink_{std::move(netlink)} {}
  static Result<Links> open();

  Result<Link> find(const std::string& name) const;
  // `general` adds to the request, and `special` to the part that is for this kind of device.
  using Fill = std::function<void(NetlinkMessage&)>;
  Result<Link> create(const std::string& name, const char* kind, const Fill& general, const Fill& special) const;
  Result<void> bring_up(const std::string& name, const Fill& changes = nullptr) const;
  // One that is not there is no error.
  Result<void> remove(const std::string& name) const;
  // Adds it as a /32, so that the kernel adds no route.
  Result<void> add_address(const Link& link, Ipv4 address) const;
  // The device that has the address.
  Result<Link> find_owner(Ipv4 address) const;

  // Of the main table.
  Result<std::vector<Route>> routes() const;
  Result<void> add(const Route& route, bool goes_first = false) const;
  Result<void> remove(const Route& route) const;
  // What is routed to the peer's address on this VXLAN device is sent to that address.
  Result<void> add_tunnel_peer(const Link& tunnel, Ipv4 address) const;

 private:
  Netlink netlink_;
};

std::string link_name(int index);

}  // namespace podkeeper::runtime
