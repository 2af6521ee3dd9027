#pragma once

#include <fmt/core.h>

#include "agent/directory/file_problem.h"
#include "base/text.h"
#include "cli/output/terminal.h"

namespace podkeeper::cli {

// Prints what `doctor` finds, each with what to do about it.
class Findings {
 public:
  static void ok(std::string_view what) { show(Colour::kGreen, "ok", what, ""); }
  static void warn(std::string_view what, std::string_view fix) { show(Colour::kYellow, "warning", what, fix); }
  void fail(std::string_view what, std::string_view fix) {
    failed_ = true;
    show(Colour::kRed, "problem", what, fix);
  }
  void file_problem(const agent::FileProblem& problem, std::string_view fix) {
    const std::string what = problem.diagnostic.format(problem.file);
    if (problem.diagnostic.severity == manifests::Severity::kError) return fail(what, fix);
    warn(what, problem.diagnostic.field.empty() ? "" : "Remove the field, or do without it.");
  }
  bool failed() const { return failed_; }

 private:
  static void show(Colour colour, std::string_view verdict, std::string_view what, std::string_view fix) {
    print(paint(colour, fmt::format("{:9}", verdict)) + printable(what) + "\n");
    if (!fix.empty()) print(fmt::format("{:9}{}\n", "", printable(fix)));
  }

  bool failed_ = false;
};

}  // namespace podkeeper::cli
