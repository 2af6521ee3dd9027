#include "cli/output/log_lines.h"

#include <gmock/gmock.h>

#include "runtime/logs/log_writer.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;

TEST(ContainerLog, LinesSplitAcrossWritesStreamsAndFilesComeBackWhole) {
  const TempDir folder;
  runtime::LogWriter writer{{folder.path(), 256, 100}, 0};
  const std::string long_line(1000, 'x');
  writer.write(runtime::Stream::kStdout, "one\n\n" + long_line, {});
  writer.write(runtime::Stream::kStderr, "between\n", {});
  writer.write(runtime::Stream::kStdout, "y\nunfinished", {});
  writer.close({});

  std::vector<std::string> lines;
  cli::LogLines reader{folder.path(), 0, [&](const cli::LogLines::Line& line) { lines.push_back(line.text); }};
  while (reader.read() != runtime::LogReader::Progress::kEnded) {
  }

  EXPECT_THAT(lines, ElementsAre("one", "", "between", long_line + "y", "unfinished"));
  for (const std::string& name : must(list_directory(folder.path()))) EXPECT_LE(file_size(folder / name), 256);
}

TEST(ContainerLog, OnlyTheLastTwoRunsAreKept) {
  const TempDir folder;
  for (int run = 0; run < 4; ++run) runtime::LogWriter{{folder.path(), 256, 2}, run}.close({});
  EXPECT_THAT(must(list_directory(folder.path())), ElementsAre("2-0.log", "3-0.log"));
}

}  // namespace
}  // namespace podkeeper::testing
