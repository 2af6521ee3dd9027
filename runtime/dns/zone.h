// The cluster's names, and the answers that follow from them. Messages are DNS packets, read and made by ldns. No I/O.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "runtime/protocol/network_protocol.h"

namespace podkeeper::runtime {

class Zone {
 public:
  // Asks the host's name servers. Empty if none answers.
  using Upstream = std::function<std::string(const std::string& query)>;

  explicit Zone(const NetworkPlan& plan);

  // The reply; empty for a malformed query. Absent if it needs the `upstream`, and none is given.
  std::optional<std::string> answer(const std::string& query, bool is_stream, const Upstream& upstream) const;

 private:
  class Exchange;

  bool is_ours(const std::string& name) const;

  std::string domain_;
  std::vector<Ipv4Range> ranges_;
  std::multimap<std::string, NameRecord> records_;
  std::set<std::string> names_;  // Includes the parent domains of the records.
};

}  // namespace podkeeper::runtime
