// Holds the source tree to the folder table in docs/architecture.md.
#include <map>
#include <regex>

#include <gmock/gmock.h>

#include "base/text.h"
#include "manifests/kinds/kind.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::IsEmpty;

constexpr std::size_t kMostFilesInAFolder = 30;

struct FolderRow {
  std::string may_include;
  bool is_pure = false;

  bool allows(const std::string& name) const { return may_include.find("`" + name + "`") != std::string::npos; }
};

// By folder: "agent", "agent/node".
std::map<std::string, FolderRow> folder_table() {
  std::map<std::string, FolderRow> table;
  const std::string page = must(read_file(source_dir() / "docs/architecture.md"));
  const std::regex row{R"(\| \**`([a-z_/]+)/`\** \|(.*)\|(.*)\|)"};
  for (std::sregex_iterator each{page.begin(), page.end(), row}; each != std::sregex_iterator{}; ++each)
    table[each->str(1)] = {each->str(3), each->str(2).find("*pure*") != std::string::npos};
  return table;
}

// The lines that a command prints at the top of the tree.
std::vector<std::string> lines_of(const std::string& command) {
  const std::string text = shell("cd " + source_dir().native() + "; " + command + " || test $? = 1");
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

const std::string kGrepSources = "grep -rE --include='*.h' --include='*.cpp' --exclude-dir='build*' ";

std::string top_of(const Path& path) { return *path.begin(); }

TEST(Layout, EachFolderIncludesOnlyWhatTheTableAllows) {
  const auto table = folder_table();
  const auto includes = lines_of(kGrepSources + R"(--exclude-dir=tests -o '^#include "[^"]+' *)");
  ASSERT_GT(includes.size(), 100);
  for (const std::string& line : includes) {
    const Path header = line.substr(line.find('"') + 1);
    const Path from = Path{line.substr(0, line.find(':'))}.parent_path();
    const Path to = header.parent_path();
    ASSERT_TRUE(table.contains(from) && table.contains(to)) << line;
    if (top_of(from) != top_of(to)) {
      EXPECT_TRUE(table.at(top_of(from)).allows(top_of(to))) << line;
    } else if (from != to && to != "base" && (from != top_of(from) || from == "base")) {
      EXPECT_TRUE(table.at(from).allows(to.filename())) << line;
    }
    EXPECT_FALSE(table.at(from).is_pure && (to == "base/loop" || header == "base/os/log.h")) << line;
  }
}

TEST(Layout, NoFolderIsTooFullAndTheTestsMirrorTheSource) {
  const auto table = folder_table();
  std::map<std::string, std::size_t> counts;
  for (const Path file : lines_of(kGrepSources + "-l '' *")) ++counts[file.parent_path()];
  for (const auto& [folder, row] : table) EXPECT_TRUE(is_directory(source_dir() / folder)) << folder;
  for (const auto& [folder, count] : counts) {
    EXPECT_LE(count, kMostFilesInAFolder) << folder;
    std::smatch mirrored;
    if (std::regex_match(folder, mirrored, std::regex{"tests/[a-z]+/(.+)"})) {
      EXPECT_TRUE(table.contains(mirrored.str(1))) << folder;
    }
  }
}

TEST(Layout, OnlyAKindsOwnFilesCompareItsName) {
  std::vector<std::string_view> names;
  for (const manifests::Kind& kind : manifests::all_kinds()) names.push_back(kind.name);
  const std::string name = "\"(" + join(names, "|") + ")\"";
  const std::string comparison = "'[!=]= " + name + "|" + name + " [!=]=|_with\\(" + name + "\\)'";
  EXPECT_THAT(lines_of(kGrepSources + "--exclude-dir=tests --exclude-dir=kinds " + comparison + " *"), IsEmpty());
  EXPECT_THAT(lines_of("echo 'key.kind == \"Pod\"' | grep -E " + comparison), ::testing::SizeIs(1));
}

}  // namespace
}  // namespace podkeeper::testing
