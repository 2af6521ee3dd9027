// A daemon's own log. Messages are made printable here, so they may quote anything.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace podkeeper::log {

enum class Target : std::uint8_t { kStandardError, kJournal };

void open(Target target);
// To the given function instead, on the thread that logs.
void open(std::function<void(bool is_warning, const std::string& message)> sink);

void info(std::string_view message);
void warn(std::string_view message);

// A field of a journal entry, for `journalctl NAME=VALUE`. Other targets get the message alone.
struct Field {
  const char* name;
  std::string_view value;
};
void write(bool is_warning, std::string_view message, std::initializer_list<Field> fields);

}  // namespace podkeeper::log
