// Network devices and their routes.
#pragma once

#include <linux/rtnetlink.h>

#include "runtime/network/netlink.h"
#include "runtime/protocol/network_slot.h"

namespace podkeeper::runtime {

struct Link {
  std::string name;
  int index = 0;
  int mtu = 0;
  std::string alias;
  bool is_operational = false;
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
  // A device that has got its carrier still drops packets, until a worker of the kernel has noticed. This waits for
  // that, but never for long.
  void await_operational(const std::string& name) const;
  // Brings the device up. Its alias says what it was made for, and one that was made for something else is replaced.
  Result<Link> provide(const std::string& name, const std::string& purpose,
                       const std::function<Result<Link>()>& create) const;
  Result<void> set_mtu(const Link& link, int mtu) const;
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
  // Leaves the device with these routes. Of two to one range, that with the preferred source is used.
  Result<void> set_routes(const Link& link, std::vector<Route> wanted,
                          std::optional<Ipv4> preferred_source = std::nullopt) const;

  // A permanent entry of the neighbour table, from the address to its mac_for().
  Result<void> add_neighbour(const Link& link, Ipv4 address) const;
  Result<void> remove_neighbour(const Link& link, Ipv4 address) const;
  Result<std::vector<Ipv4>> permanent_neighbours(const Link& link) const;
  // Frames for the address's mac_for() leave a bridge by this port.
  Result<void> add_to_port(const Link& port, Ipv4 address) const;
  // Frames for the address's mac_for() are sent to that address by this VXLAN device.
  Result<void> add_to_vxlan(const Link& tunnel, Ipv4 address) const;

 private:
  Netlink netlink_;
};

std::string link_name(int index);
std::vector<std::string> link_names();
// As in /proc/sys/net/ipv4/conf/DEVICE/rp_filter, for the family "ipv4". A failure is ignored.
void set_device_sysctl(const char* family, const std::string& device, const char* setting, const char* value);

}  // namespace podkeeper::runtime
