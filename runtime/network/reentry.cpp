#include "runtime/network/reentry.h"

#include <linux/if_link.h>
#include <linux/veth.h>

#include "runtime/network/links.h"

namespace podkeeper::runtime {
namespace {

// A datagram that came in fragments is whole by now.
constexpr int kLargestPacket = 65535;

// Both ends have the MAC address that the neighbour entry names.
Result<Link> create_pair(const Links& links, const Slot& slot, const Topology& topology) {
  const auto general = [&](NetlinkMessage& request) {
    request.put(IFLA_ADDRESS, mac_for(reentry_address(topology.range))).put(IFLA_MTU, kLargestPacket);
  };
  return links.create(slot.reentry_out(), "veth", general, [&](NetlinkMessage& request) {
    request.nest(VETH_INFO_PEER, [&] {
      request.append(ifinfomsg{});
      general(request.put(IFLA_IFNAME, slot.reentry_in()));
    });
  });
}

}  // namespace

Result<void> build_reentry(const Slot& slot, const Topology& topology) {
  const auto links = Links::open();
  if (!links) return links.error();
  const auto out = links->provide(slot.reentry_out(), "first packets to " + topology.range.text(),
                                  [&] { return create_pair(*links, slot, topology); });
  const auto in = out ? links->find(slot.reentry_in()) : out;
  if (!in) return in.error();
  set_device_sysctl("ipv6", in->name, "disable_ipv6", "1");
  loosen_source_check(slot);
  // A device with no address fails even the loose check.
  Result<void> done = links->add_address(*in, gateway_of(topology.range));
  if (done) done = links->bring_up(in->name);
  if (done) done = links->add_neighbour(*out, reentry_address(topology.range));
  return done ? links->set_routes(*out, {{{reentry_address(topology.range)}, out->index}}) : done;
}

void loosen_source_check(const Slot& slot) { set_device_sysctl("ipv4", slot.reentry_in(), "rp_filter", "2"); }

Result<void> remove_reentry(const Slot& slot) {
  const auto links = Links::open();
  return links ? links->remove(slot.reentry_out()) : links.error();
}

}  // namespace podkeeper::runtime
