// Holds the tables of docs/manifests.md to the code.
#include <gmock/gmock.h>

#include "manifests/objects/manifest_file.h"
#include "manifests/schema/schema.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using manifests::Support;

// The rows under the heading row that starts so.
std::vector<std::string> table(const std::string& heading) {
  const std::string page = must(read_file(source_dir() / "docs/manifests.md"));
  const std::string_view rest = std::string_view{page}.substr(page.find("\n" + heading) + 1);
  const auto lines = split(trim(rest.substr(0, rest.find("\n\n"))), '\n');
  return {lines.begin() + 2, lines.end()};
}

// A row for each type that honoured fields lead to, under the name of the first that does.
void add_rows(std::string_view type, std::string_view place, std::set<std::string_view>& seen,
              std::vector<std::string>& rows) {
  type = manifests::item_type(type).value_or(type);
  const auto rules = manifests::kubernetes_schema().find(type);
  if (rules == manifests::kubernetes_schema().end() || place == "status" || place == "managedFields" ||
      place == "ownerReferences" || !seen.insert(type).second) {
    return;
  }
  std::string row = "| " + std::string{type} + " |";
  for (const Support support : {Support::kHonoured, Support::kIgnored, Support::kRefused}) {
    std::vector<std::string> names;
    for (const manifests::FieldRule& rule : rules->second) {
      if (rule.support == support)
        names.push_back("`" + std::string{rule.name} + (rule.honoured_by_coordinator ? "`†" : "`"));
    }
    row += " " + join(names, " ") + (names.empty() ? "|" : " |");
  }
  rows.push_back(row);
  for (const manifests::FieldRule& rule : rules->second) {
    if (rule.support == Support::kHonoured) add_rows(rule.type, rule.name, seen, rows);
  }
}

TEST(FieldTable, ListsEveryFieldOfAPodAsTheSchemaTreatsIt) {
  std::set<std::string_view> seen;
  std::vector<std::string> rows;
  add_rows("Pod", "", seen, rows);
  EXPECT_TRUE(table("| Part | Honoured") == rows) << "The table should read:\n" << join(rows, "\n");
}

TEST(FieldTable, EachValueIsTreatedAsListed) {
  for (const std::string& row : table("| In | Value")) {
    const auto cells = split(row, '|');
    const std::string value{split(cells.at(2), '`').at(1)};
    const bool in_container = trim(cells.at(1)) == "Container";
    const auto found = manifests::parse_manifests(
                           "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c, image: x, " +
                           (in_container ? value + "}], volumes: [{name: v}]" : "}], " + value) + "}}")
                           .diagnostics;
    const std::string verdict =
        found.empty() ? "Honoured"
                      : std::array{"Warning", "Refused", "an error"}.at(static_cast<std::size_t>(found[0].severity));
    EXPECT_THAT(std::string{trim(cells.at(3))}, ::testing::StartsWith(verdict)) << row;
  }
}

}  // namespace
}  // namespace podkeeper::testing
