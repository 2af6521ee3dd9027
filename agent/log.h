// The agent's own log. Messages are made printable here, so they may quote anything.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace podkeeper::agent::log {

// To the journal under systemd, and otherwise to standard error.
void open();
// To the given function instead, on the thread that logs.
void open(std::function<void(bool is_warning, const std::string& message)> sink);

void info(std::string_view message);
void warn(std::string_view message);

}  // namespace podkeeper::agent::log
