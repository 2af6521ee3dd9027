#include "base/os/state_file.h"

#include "base/text.h"

namespace podkeeper {

constexpr std::int64_t kFormatVersion = 1;
// The last field is a checksum of all the text before it, because a damaged file can still be valid JSON.
constexpr std::string_view kChecksumField = R"(,"checksum":")";

std::string state_file_text(json::value record) {
  record.as_object()["formatVersion"] = kFormatVersion;
  std::string text = to_text(record);
  text.pop_back();
  return text + std::string{kChecksumField} + short_hash(text) + "\"}\n";
}

Result<json::value> parse_state_file(std::string_view text, const std::string& name) {
  auto record = parse_json(text);
  if (!record) return Error{name + " is damaged: " + record.error().message, ErrorKind::kDamaged};
  const auto version = JsonView{*record}["formatVersion"].integer();
  if (!version) return Error{name + " is damaged: it has no format version", ErrorKind::kDamaged};
  if (*version > kFormatVersion) {
    return Error{name + " has format version " + std::to_string(*version) + ", and this podkeeper reads up to " +
                     std::to_string(kFormatVersion) + "; install the release that wrote it",
                 ErrorKind::kNewerFormat};
  }
  // A file may be without one, as after an edit by hand.
  const JsonView checksum = JsonView{*record}["checksum"];
  if (checksum && checksum.text() != short_hash(text.substr(0, text.rfind(kChecksumField))))
    return Error{name + " is damaged: its checksum does not match", ErrorKind::kDamaged};
  record->as_object().erase("checksum");
  return record;
}

Result<json::value> read_state_file(const Path& path) {
  const auto text = read_file(path);
  return text ? parse_state_file(*text, path) : text.error();
}

}  // namespace podkeeper
