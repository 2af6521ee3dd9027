// The parts of base/, runtime/ and systemd/ that need no privilege.
#include "tests/support/system.h"

#include <gmock/gmock.h>

#include "base/os/unix_socket.h"
#include "cli/output/log_lines.h"
#include "runtime/logs/log_writer.h"
#include "runtime/protocol/wire.h"
#include "systemd/logind_config.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;

TEST(Time, IsWrittenAndReadInRfc3339) {
  const WallTime time{1767366245s + 6ns};
  EXPECT_EQ(format_rfc3339_nano(time), "2026-01-02T15:04:05.000000006Z");
  EXPECT_EQ(parse_rfc3339("2026-01-02T16:04:05.000000006+01:00"), time);
  EXPECT_FALSE(parse_rfc3339("2026-01-02"));
}

TEST(Time, DurationsReadWell) {
  EXPECT_EQ(format_duration(40ms) + " " + format_duration(1549ms) + " " + format_duration(2min), "40ms 1.5s 120s");
  EXPECT_EQ(format_age(45s) + " " + format_age(200s) + " " + format_age(5h) + " " + format_age(72h), "45s 3m20s 5h 3d");
}

TEST(Text, NothingThatATerminalObeysIsPrintable) {
  EXPECT_EQ(printable("é\033[2J\n\xc2\x9b\xff"), R"(é\x1b[2J\n\xc2\x9b\xff)");
  EXPECT_EQ(repair_utf8("a\xed\xa0\x80"), "a\uFFFD\uFFFD\uFFFD");
}

TEST(Files, RemovingATreeFollowsNoLink) {
  const TempDir folder;
  shell("cd " + folder.path().native() +
        "; mkdir -p keep tree/deep; touch keep/file tree/deep/file; ln -s ../../keep tree/deep/link");
  must(remove_tree(folder / "tree"));
  EXPECT_THAT(must(list_directory(folder.path())), ElementsAre("keep"));
  EXPECT_TRUE(path_exists(folder / "keep/file"));
}

TEST(UnixSocket, WorksAtALongPathAndIsItsOwnersAlone) {
  const TempDir folder;
  const Path path = folder / std::string(200, 'x') / "socket";
  must(make_directories(path.parent_path()));
  const UniqueFd listener = must(listen_unix(path));
  EXPECT_TRUE(connect_unix(path));
  EXPECT_EQ(shell("stat -c %a " + path.native()), "600\n");
}

TEST(ShimProtocol, KeepsAnyBytesAndSkipsFieldsOfLaterVersions) {
  const runtime::ShimReport sent{
      .runs = {{.container = "a=1:", .run = 3, .pre_stop = runtime::HookStatus{Instant{5s}, -1, {"\0\xff", 2}}}, {}}};
  runtime::ShimReport received;
  ASSERT_TRUE(runtime::from_wire("future=3:a=b" + runtime::to_wire(sent), received));
  EXPECT_EQ(received.runs, sent.runs);
  for (const char* damaged : {"version=9:1", "version=-1:", "version", "version=1:x"})
    EXPECT_FALSE(runtime::from_wire(damaged, received)) << damaged;
}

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

TEST(LogindConfig, DropInsApplyByNameAcrossFoldersAndCanBeMasked) {
  const TempDir root;
  shell("cd " + root.path().native() + R"(; mkdir -p {etc,usr/lib}/systemd/logind.conf.d
    printf '[Login]\n#InhibitDelayMaxSec=5\nInhibitDelayMaxSec = 1min 30s\n' >etc/systemd/logind.conf
    echo InhibitDelayMaxSec=99 >etc/systemd/logind.conf.d/99-kubelet.conf
    echo InhibitDelayMaxSec=30 >usr/lib/systemd/logind.conf.d/unattended.conf
    echo InhibitDelayMaxSec=1 >usr/lib/systemd/logind.conf.d/z.conf; ln -s /dev/null etc/systemd/logind.conf.d/z.conf)");
  std::vector<Duration> limits;
  for (const systemd::DelaySetting& setting : systemd::delay_settings(root.path())) limits.push_back(setting.limit);
  EXPECT_THAT(limits, ElementsAre(90s, 99s, 30s));
}

}  // namespace
}  // namespace podkeeper::testing
