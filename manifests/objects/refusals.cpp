#include "manifests/objects/refusals.h"

namespace podkeeper::manifests {

Diagnostics keep_refusals(const Object& known, Object& checked, std::string_view remedy) {
  const auto is_refusal = [](const Diagnostic& finding) { return finding.severity == Severity::kRefusal; };
  Diagnostics kept;
  if (std::ranges::none_of(checked.warnings, is_refusal))
    std::ranges::copy_if(known.warnings, std::back_inserter(kept), is_refusal);
  for (Diagnostic& refusal : kept) {
    refusal.message = "was refused before the upgrade, so the pod waits until " + std::string{remedy};
    checked.warnings.push_back(refusal);
  }
  return kept;
}

}  // namespace podkeeper::manifests
