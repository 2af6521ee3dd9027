#include "systemd/manager.h"

#include <cstdlib>
#include <memory>

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

namespace podkeeper::systemd {
namespace {

constexpr Duration kCallTimeout = 10s;
constexpr const char* kSystemd = "org.freedesktop.systemd1";
constexpr const char* kManagerPath = "/org/freedesktop/systemd1";
constexpr const char* kManagerInterface = "org.freedesktop.systemd1.Manager";

// Returns what `question` does, or the negative errno of a failure to connect.
int ask_systemd(const auto& question) {
  sd_bus* bus = nullptr;
  int result = ::sd_bus_new(&bus);
  const std::unique_ptr<sd_bus, decltype(&::sd_bus_close_unref)> owner{bus, &::sd_bus_close_unref};
  if (result >= 0) result = ::sd_bus_set_address(bus, "unix:path=/run/systemd/private");
  if (result >= 0) result = ::sd_bus_set_method_call_timeout(bus, kCallTimeout / 1us);
  if (result >= 0) result = ::sd_bus_start(bus);
  return result < 0 ? result : question(bus);
}

}  // namespace

bool booted_with_systemd() { return ::sd_booted() > 0; }

Result<std::string> system_state() {
  char* state = nullptr;
  const int result = ask_systemd([&](sd_bus* bus) {
    return ::sd_bus_get_property_string(bus, kSystemd, kManagerPath, kManagerInterface, "SystemState", nullptr, &state);
  });
  const std::unique_ptr<char, decltype(&std::free)> text{state, &std::free};
  if (result < 0) return os_error("ask systemd for", "the system's state", -result);
  return std::string{text.get()};
}

std::int64_t soft_reboots() {
  std::uint32_t count = 0;
  ask_systemd([&](sd_bus* bus) {
    return ::sd_bus_get_property_trivial(bus, kSystemd, kManagerPath, kManagerInterface, "SoftRebootsCount", nullptr,
                                         SD_BUS_TYPE_UINT32, &count);
  });
  return count;
}

std::optional<std::string> job_timeout_problem(Duration budget) {
  for (const std::string target : {"poweroff", "reboot"}) {
    const std::string path = std::string{kManagerPath} + "/unit/" + target + "_2etarget";
    std::uint64_t micros = UINT64_MAX;
    ask_systemd([&](sd_bus* bus) {
      return ::sd_bus_get_property_trivial(bus, kSystemd, path.c_str(), "org.freedesktop.systemd1.Unit",
                                           "JobTimeoutUSec", nullptr, SD_BUS_TYPE_UINT64, &micros);
    });
    if (micros >= static_cast<std::uint64_t>(budget / 1us)) continue;
    return "systemd gives up on " + target + ".target after " + format_duration(std::chrono::microseconds{micros}) +
           ", so a shutdown that logind does not delay would not get its " + format_duration(budget) + " budget";
  }
  return std::nullopt;
}

}  // namespace podkeeper::systemd
