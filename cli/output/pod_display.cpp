#include "cli/output/pod_display.h"

namespace podkeeper::cli {
namespace {

Colour colour_of(std::string_view status, JsonView pod) {
  if (status == "Running") return Colour::kGreen;
  if (status == manifests::kNodeLostReason) return Colour::kRed;
  if (status == "Completed") return Colour::kPlain;
  const bool is_under_way = has_word("Terminating Pending ContainerCreating PodInitializing SchedulingGated", status);
  const bool is_counting_init = status.starts_with("Init:") && status.find('/') != std::string_view::npos;
  return pod["status"]["reason"] || is_counting_init || is_under_way ? Colour::kYellow : Colour::kRed;
}

}  // namespace

Cell status_cell(const agent::PodListing& pod) {
  if (pod.gone) return {"Removed", Colour::kFaint};
  const std::string status = manifests::summarize_pod(pod.document).status;
  return {status, colour_of(status, pod.document)};
}

std::string format_problems(const std::vector<agent::FileProblem>& problems) {
  std::string text;
  for (const auto& [file, diagnostic] : problems) text += "  " + diagnostic.format(file) + "\n";
  return text;
}

std::string file_errors(const agent::NodeStatus& node, Colour heading) {
  std::vector<agent::FileProblem> errors = node.problems;
  std::erase_if(errors, [](const agent::FileProblem& problem) {
    return problem.diagnostic.severity == manifests::Severity::kWarning;
  });
  return errors.empty() ? "" : paint(heading, "Files in error:") + "\n" + format_problems(errors);
}

}  // namespace podkeeper::cli
