#include "systemd/manager.h"

#include <cstdlib>
#include <memory>

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include "base/time.h"

namespace podkeeper::systemd {

constexpr Duration kCallTimeout = 10s;

bool booted_with_systemd() { return ::sd_booted() > 0; }

Result<std::string> system_state() {
  sd_bus* bus = nullptr;
  int result = ::sd_bus_new(&bus);
  const std::unique_ptr<sd_bus, decltype(&::sd_bus_close_unref)> owner{bus, &::sd_bus_close_unref};
  if (result >= 0) result = ::sd_bus_set_address(bus, "unix:path=/run/systemd/private");
  if (result >= 0) result = ::sd_bus_set_method_call_timeout(bus, kCallTimeout / 1us);
  if (result >= 0) result = ::sd_bus_start(bus);
  char* state = nullptr;
  if (result >= 0) {
    result = ::sd_bus_get_property_string(bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                          "org.freedesktop.systemd1.Manager", "SystemState", nullptr, &state);
  }
  const std::unique_ptr<char, decltype(&std::free)> text{state, &std::free};
  if (result < 0) return os_error("ask systemd for", "the system's state", -result);
  return std::string{text.get()};
}

}  // namespace podkeeper::systemd
