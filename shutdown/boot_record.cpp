#include "shutdown/boot_record.h"

namespace podkeeper::shutdown {

BootRecord History::record_for(const Boot& now) const {
  if (!last_boot) return {now};
  if (last_boot->boot.lasts_until(now)) return *last_boot;
  const bool has_report = report && last_boot->boot.has(*report);
  if (has_report && report->ended && !report->cancelled) return {now};
  if (last_boot->runs_pods) return {.boot = now, .unclean = last_boot->boot};
  // That boot left no report, so the stored one is still older than any unclean stop.
  return {.boot = now, .unclean = has_report ? std::nullopt : last_boot->unclean};
}

}  // namespace podkeeper::shutdown
