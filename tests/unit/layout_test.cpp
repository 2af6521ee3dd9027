// Holds the includes to the folder table in docs/architecture.md.
#include <map>

#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

// From each folder to the row's last cell, which names the folders that it may include.
std::map<std::string, std::string> folder_table() {
  std::map<std::string, std::string> table;
  const std::string page = must(read_file(source_dir() / "docs/architecture.md"));
  for (const std::string_view row : split(page, '\n')) {
    const auto cells = split(row, '|');
    if (cells.size() == 5 && row.starts_with("| `") && cells[1].ends_with("/` "))
      table[std::string{cells[1].substr(2, cells[1].size() - 5)}] = cells[3];
  }
  return table;
}

TEST(Layout, EachFolderIncludesOnlyWhatTheTableAllows) {
  const auto table = folder_table();
  const std::string includes =
      shell("cd " + source_dir().native() +
            R"(; grep -roE --include='*.h' --include='*.cpp' --exclude-dir='build*' '^#include "[^"]+' *)");
  ASSERT_GT(words(includes).size(), 100);
  for (const std::string_view line : split(trim(includes), '\n')) {
    const std::string from{line.substr(0, line.find('/'))};
    const std::string to{split(line.substr(line.find('"') + 1), '/').front()};
    ASSERT_TRUE(table.contains(from) && table.contains(to)) << line;
    EXPECT_TRUE(from == to || from == "tests" || table.at(from).find("`" + to + "`") != std::string::npos) << line;
  }
}

}  // namespace
}  // namespace podkeeper::testing
