// What a service tells systemd. Outside a unit, all of it does nothing.
#pragma once

#include <string>

#include "base/os/unique_fd.h"
#include "base/time.h"

namespace podkeeper::systemd {

void notify_ready();
void notify_status(const std::string& status);
void notify_alive();
void extend_stop_timeout(Duration from_now);

// systemd keeps a copy of the descriptor while this process crashes or restarts.
void store_descriptor(const std::string& name, int fd);
void drop_stored_descriptor(const std::string& name);
UniqueFd take_stored_descriptor(const std::string& name);

bool stderr_is_journal();

}  // namespace podkeeper::systemd
