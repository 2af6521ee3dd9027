#pragma once

#include <array>
#include <string_view>

#include "shutdown/plan.h"

namespace podkeeper::shutdown {

enum class Cause : std::uint8_t {
  kLogind,          // PrepareForShutdown
  kSystemStopping,  // SIGTERM while systemd stops the system
  kUnitStopped,     // the pods' unit was stopped
  kCommand,         // podkeeper shutdown start
  kSignal,          // a foreground agent was interrupted
};

constexpr std::array<std::string_view, 5> names_of(Cause /*unused*/) {
  return {"Logind", "SystemStopping", "UnitStopped", "Command", "Signal"};
}

constexpr std::string_view describe(Cause cause) {
  constexpr std::array<std::string_view, 5> kPhrases{
      "logind announced a shutdown", "systemd was stopping the system", "podkeeper-pods.service was stopped",
      "podkeeper shutdown start was run", "podkeeper run was interrupted"};
  return kPhrases.at(static_cast<std::size_t>(cause));
}

// One shutdown: its plan, filled in as it happens. It is all that a restarted agent needs in order to carry on.
struct Report {
  Cause cause = Cause::kCommand;
  std::string boot_id;
  Instant began;
  WallTime began_wall;
  Plan plan;
  std::optional<Instant> ended;
  std::optional<Instant> cancelled;  // After the end, this only lets pods start again.
  std::int64_t soft_reboots = 0;     // With `boot_id`, it names the Boot.

  static void fields(auto& self, auto visit) {
    visit("cause", self.cause);
    visit("bootId", self.boot_id);
    visit("softReboots", self.soft_reboots);
    visit("began", self.began);
    visit("beganWall", self.began_wall);
    visit("plan", self.plan);
    visit("ended", self.ended);
    visit("cancelled", self.cancelled);
  }
};

}  // namespace podkeeper::shutdown
