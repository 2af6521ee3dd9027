#include "base/state_file.h"

namespace podkeeper {
namespace {

constexpr std::int64_t kFormatVersion = 1;

}  // namespace

std::string state_file_text(json::value record) {
  record.as_object()["formatVersion"] = kFormatVersion;
  return to_text(record) + "\n";
}

Result<json::value> read_state_file(const Path& path) {
  const auto text = read_file(path);
  if (!text) return text.error();
  auto record = parse_json(*text);
  if (!record) return Error{path.native() + " is damaged: " + record.error().message};
  const auto version = JsonView{*record}["formatVersion"].integer();
  if (!version) return Error{path.native() + " is damaged: it has no format version"};
  if (*version > kFormatVersion) {
    return Error{path.native() + " has format version " + std::to_string(*version) +
                     ", and this podkeeper reads up to " + std::to_string(kFormatVersion) +
                     "; install the release that wrote it",
                 ENOTSUP};
  }
  return record;
}

}  // namespace podkeeper
