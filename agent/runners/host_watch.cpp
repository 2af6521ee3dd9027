#include "agent/runners/host_watch.h"

#include <sys/stat.h>

#include <fmt/core.h>

#include "base/os/log.h"

namespace podkeeper::agent {
namespace {

// How long a new address must last, so that a brief change, as when a DHCP client restarts, has no effect.
constexpr Duration kSettlingTime = 2s;

// It changes whenever the host's name or one of its name files does.
std::string stamp_of_names() {
  std::string stamp = host_name();
  for (const char* file : {"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf"}) {
    struct stat info{};
    ::stat(file, &info);
    stamp += fmt::format(" {} {} {}.{}", info.st_ino, info.st_size, info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
  }
  return stamp;
}

// The size of a pooled file system, or of ballooned memory, wavers all the time.
std::int64_t without_jitter(std::int64_t known, std::int64_t found) {
  return found > 0 && std::abs(found - known) > known / 100 ? found : known;
}

}  // namespace

HostWatch::HostWatch(EventLoop& loop, Node& node, std::function<NodeFacts()> read_facts, Callback on_change,
                     Callback on_new_address)
    : node_{node},
      read_facts_{std::move(read_facts)},
      on_change_{std::move(on_change)},
      on_new_address_{std::move(on_new_address)},
      again_{loop, [this] { check_all(); }},
      addresses_{loop, [this] {
                   check_all();
                   // The routes come a moment after the address.
                   if (next_address_.empty()) again_.set(monotonic_now() + kSettlingTime);
                 }} {
  note_other_devices();
}

void HostWatch::note_other_devices() {
  std::vector<HostAddress> all = host_addresses();
  const auto own = std::ranges::find(all, node_.facts().address, &HostAddress::address);
  if (own == all.end()) return;
  std::erase_if(all, [device = own->device](const HostAddress& each) { return each.device == device; });
  other_devices_ = std::move(all);
}

void HostWatch::check_names() {
  if (stamp_of_names() != names_stamp_) check_all();
}

void HostWatch::check_all() {
  names_stamp_ = stamp_of_names();
  const NodeFacts& known = node_.facts();
  NodeFacts found = read_facts_();
  found.address = settled_address(found.address);
  found.capacity.memory = without_jitter(known.capacity.memory, found.capacity.memory);
  found.capacity.disk = without_jitter(known.capacity.disk, found.capacity.disk);
  const bool has_moved = found.address != known.address;
  if (has_moved) log::info("the node's address has changed from " + known.address + " to " + found.address);
  if (node_.observe_host(found)) on_change_();
  if (has_moved) on_new_address_();
}

std::string HostWatch::settled_address(const std::string& found) {
  const std::string& known = node_.facts().address;
  const Ipv4 old = Ipv4::parse(known).value_or(kLoopback);
  note_other_devices();
  // With no route to go by, any address may have been found. One that still works is as good, and one that another
  // device had all along, as Docker's bridge does, is no successor.
  const bool is_of_other_device = std::ranges::count(other_devices_, found, &HostAddress::address) > 0;
  const bool stays = found == known || found == kLoopback.text() ||
                     (!old.is_loopback() && !has_default_route() && (is_of_other_device || host_has_address(old)));
  if (stays) {
    next_address_.clear();
    return known;
  }
  const Instant now = monotonic_now();
  if (std::exchange(next_address_, found) != found) next_address_due_ = now + kSettlingTime;
  if (now >= next_address_due_) return std::exchange(next_address_, "");
  again_.set(next_address_due_);
  return known;
}

}  // namespace podkeeper::agent
