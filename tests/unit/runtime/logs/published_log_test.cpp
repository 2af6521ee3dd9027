#include "runtime/logs/published_log.h"

#include <gmock/gmock.h>

#include "runtime/logs/log_writer.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;

class PublishedLogTest : public ::testing::Test {
 protected:
  // Returns the run's problem.
  std::string write_run(const std::string& node, const std::string& uid, int run, const std::string& text) const {
    runtime::LogWriter writer{{folder / node / uid / "c", 256, 3, folder / "pods" / uid / "c",
                               folder / "links" / (uid + std::to_string(run))},
                              run};
    writer.write(runtime::Stream::kStdout, text, {});
    writer.close({});
    return writer.take_publishing_problem();
  }
  bool sweep(const std::string& node, Duration retention) const {
    return runtime::PublishedLogs{folder / "pods", folder / "links", folder / node}.sweep(retention);
  }
  std::vector<std::string> names_in(const Path& path) const { return must(list_directory(folder / path)); }

  TempDir folder;
};

TEST_F(PublishedLogTest, KeepsAsManyFilesAsOurOwnLogAndTakesNoMoreSpace) {
  EXPECT_EQ(write_run("a", "pod", 0, std::string(2000, 'x') + "\n"), "");
  const auto rotated = MatchesRegex(R"(0\.log\.[0-9]{8}-[0-9]{6})");
  EXPECT_THAT(names_in("pods/pod/c"), ElementsAre("0.log", rotated, rotated));
  EXPECT_TRUE(equivalent(folder / "links/pod0", folder / "a/pod/c/0-9.log"));
  EXPECT_GE(measure_tree(folder / "a/pod/c/0-9.log", false).bytes, 2 * measure_tree(folder / "a/pod/c/0-9.log").bytes);
}

TEST_F(PublishedLogTest, ARunGoesAfterOurOwnLogOfItAndOnlyOnceAShipperHasHadTime) {
  for (int run = 0; run < 3; ++run) write_run("a", "pod", run, "line\n");
  EXPECT_TRUE(sweep("a", 1min));
  EXPECT_THAT(names_in("pods/pod/c"), ElementsAre("0.log", "1.log", "2.log"));
  EXPECT_FALSE(sweep("a", 0s));
  EXPECT_THAT(names_in("pods/pod/c"), ElementsAre("1.log", "2.log"));
  EXPECT_THAT(names_in("links"), ElementsAre("pod1", "pod2"));

  must(remove_tree(folder / "a/pod"));
  EXPECT_TRUE(sweep("a", 1min));
  EXPECT_THAT(must(read_file(folder / "links/pod2")), HasSubstr(" stdout F line\n"));
  EXPECT_FALSE(sweep("a", 0s));
  EXPECT_THAT(names_in("pods"), IsEmpty());
  EXPECT_THAT(names_in("links"), IsEmpty());
}

TEST_F(PublishedLogTest, LeavesAloneWhatAKubeletOrAnotherNodeHas) {
  write_run("b", "theirs", 0, "theirs\n");
  must(remove_tree(folder / "b"));
  shell("cd " + folder.path().native() +
        "; mkdir -p pods/kubelets/c; echo theirs >pods/kubelets/c/0.log; ln -s $PWD/pods/kubelets/c/0.log links/k");

  for (const std::string uid : {"theirs", "kubelets"}) {
    EXPECT_THAT(write_run("a", uid, 0, "ours\n"), HasSubstr("belongs to a kubelet or to another node"));
    EXPECT_THAT(must(read_file(folder / "a" / uid / "c/0-0.log")), HasSubstr("ours"));
  }
  must(remove_tree(folder / "a"));
  sweep("a", 0s);

  EXPECT_THAT(names_in("links"), ElementsAre("k", "theirs0"));
  for (const char* link : {"links/k", "links/theirs0"})
    EXPECT_THAT(must(read_file(folder / link)), HasSubstr("theirs"));
}

}  // namespace
}  // namespace podkeeper::testing
