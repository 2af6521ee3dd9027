#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace podkeeper::manifests {

enum class Severity : std::uint8_t {
  kWarning,
  kRefusal,  // The file is valid, but the pod will not start.
  kError,
};

constexpr std::array<std::string_view, 3> names_of(Severity /*unused*/) { return {"warning", "refusal", "error"}; }

struct Diagnostic {
  Severity severity = Severity::kError;
  int line = 0;  // From 1; 0 for the file as a whole.
  std::string field;
  std::string message;

  bool operator==(const Diagnostic&) const = default;

  // "web.yaml:7: error: spec.restartPolicy: ..."
  std::string format(std::string_view file) const {
    return printable(std::string{file} + (line > 0 ? ":" + std::to_string(line) : "") +
                     (severity == Severity::kError ? ": error: " : ": warning: ") +
                     (field.empty() ? "" : field + ": ") + message);
  }

  static void fields(auto& self, auto visit) {
    visit("severity", self.severity);
    visit("line", self.line);
    visit("field", self.field);
    visit("message", self.message);
  }
};

using Diagnostics = std::vector<Diagnostic>;

inline bool has_errors(const Diagnostics& diagnostics) {
  return std::ranges::count(diagnostics, Severity::kError, &Diagnostic::severity) > 0;
}

}  // namespace podkeeper::manifests
