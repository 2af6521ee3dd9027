// What a node tells of itself for `podkeeper status`, beyond a Node's status.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace podkeeper::api {

// On a node: its NodeHealth, as JSON. Release 0.1 reports none.
inline constexpr std::string_view kHealthAnnotation = "podkeeper/health";

// Something that an operator should know of.
struct Finding {
  enum class Topic : std::uint8_t {
    kNode,
    kWorkload,
    kFile,
    kDisk,
    kCertificate,
    kVersion,
    kNetwork,
    kStore,
    kBackup,
    kReboot,
    kRoll
  };

  Topic topic = Topic::kNode;
  std::string subject;  // Made of names that Kubernetes allows, so it needs no escaping.
  std::string message;

  bool operator==(const Finding&) const = default;

  static void fields(auto& self, auto visit) {
    visit("topic", self.topic);
    visit("subject", self.subject);
    visit("message", self.message);
  }
};

constexpr std::array<std::string_view, 11> names_of(Finding::Topic /*unused*/) {
  return {"node", "workload", "file", "disk", "certificate", "version", "network", "store", "backup", "reboot", "roll"};
}

struct NodeHealth {
  static constexpr std::size_t kMostFindings = 20;
  static constexpr std::size_t kLongestMessage = 1024;

  std::string boot;  // Unlike the Node's bootID, it changes at a soft reboot too.
  bool needs_reboot = false;
  bool has_coordinator = false;  // Its settings name etcd. The coordinator adds the nodes that have not joined.
  std::string repository;        // The same for nodes that share a backupRepository. Empty without one.
  bool backs_up_cluster = false;
  std::optional<WallTime> certificate_due;  // When it should have renewed its certificate.
  std::vector<Finding> findings;

  bool operator==(const NodeHealth&) const = default;

  static void fields(auto& self, auto visit) {
    visit("boot", self.boot);
    visit("needsReboot", self.needs_reboot);
    visit("hasCoordinator", self.has_coordinator);
    visit("repository", self.repository);
    visit("backsUpCluster", self.backs_up_cluster);
    visit("certificateDue", self.certificate_due);
    visit("findings", self.findings);
  }
};

}  // namespace podkeeper::api
