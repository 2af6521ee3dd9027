#pragma once

#include "agent/node/node.h"
#include "base/loop/address_watch.h"
#include "base/os/host.h"

namespace podkeeper::agent {

// Keeps the node's facts of the host up to date: its address, its name, its name files and its capacity.
class HostWatch {
 public:
  HostWatch(EventLoop& loop, Node& node, std::function<NodeFacts()> read_facts, Callback on_change,
            Callback on_new_address);

  // Cheap enough for every step that may start a pod.
  void check_names();
  void check_all();

 private:
  void note_other_devices();
  std::string settled_address(const std::string& found);

  Node& node_;
  std::function<NodeFacts()> read_facts_;
  Callback on_change_;
  Callback on_new_address_;
  std::string names_stamp_;
  std::vector<HostAddress> other_devices_;  // Their addresses, when the host last had the node's.
  std::string next_address_;  // It becomes the node's at `next_address_due_`, unless the host changes again.
  Instant next_address_due_;
  Timer again_;
  AddressWatch addresses_;
};

}  // namespace podkeeper::agent
