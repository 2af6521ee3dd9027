// What a node remembers of its boots: enough to tell a boot from an agent's restart, and a shutdown from a power cut.
#pragma once

#include "shutdown/report.h"

namespace podkeeper::shutdown {

// `systemctl soft-reboot` keeps the kernel's boot id, so systemd's count of those is part of a boot's identity.
struct Boot {
  std::string id;
  std::int64_t soft_reboots = 0;  // Also 0 if systemd does not say.
  WallTime began;                 // When its first agent started.

  // A count that has gone down is one that could not be read, and no reason to act as after a boot.
  bool lasts_until(const Boot& now) const { return id == now.id && soft_reboots >= now.soft_reboots; }
  bool has(const Report& report) const { return Boot{report.boot_id, report.soft_reboots}.lasts_until(*this); }

  bool operator==(const Boot&) const = default;

  static void fields(auto& self, auto visit) {
    visit("id", self.id);
    visit("softReboots", self.soft_reboots);
    visit("began", self.began);
  }
};

struct BootRecord {
  Boot boot;
  // Set when an agent begins to start pods. Cleared when their unit is stopped with none running, which leaves no
  // report.
  bool runs_pods = false;
  std::optional<Boot> unclean;  // The boot before, if it ended without a finished shutdown.

  // False if the node has gone down uncleanly since, other than in the middle of this very shutdown.
  bool is_latest(const Report& report) const {
    return !unclean || boot.has(report) || (unclean->has(report) && !report.cancelled);
  }

  bool operator==(const BootRecord&) const = default;

  static void fields(auto& self, auto visit) {
    visit("boot", self.boot);
    visit("runsPods", self.runs_pods);
    visit("unclean", self.unclean);
  }
};

// What the state directory holds. Release 0.1 stored no BootRecord.
struct History {
  std::optional<BootRecord> last_boot;
  std::optional<Report> report;

  // The stored record if that is of this boot, and otherwise a new one.
  BootRecord record_for(const Boot& now) const;
};

}  // namespace podkeeper::shutdown
