#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(Version, NamesTheReleaseAndTheCommit) {
  EXPECT_THAT(run({built("podkeeper"), "--version"}).out,
              ::testing::MatchesRegex(R"(podkeeper [0-9]+\.[0-9]+\.[0-9]+ \(commit ([0-9a-f]{12}(-dirty)?|unknown)\))"
                                      "\n"));
}

TEST(Version, TheCommitComesFromACloneOrFromItsArchive) {
  const TempDir folder;
  const auto in_folder = [&](const std::string& script) {
    return shell("cd " + folder.path().native() + "; source=" + source_dir().native() + "; " + script);
  };
  const auto commit_of = [&](const std::string& tree) {
    return in_folder("cmake -DSOURCE=" + tree + " -DRELEASE=1 -DOUTPUT=version.cpp -P $source/cli/version.cmake; " +
                     R"(sed -n 's/.*(commit \(.*\)).*/\1/p' version.cpp)");
  };
  const std::string commit = in_folder(R"(git init -q; mkdir cli archive copy; cp $source/.gitattributes .
    echo '$Format:%H$' >cli/commit; git add .; git -c user.name=t -c user.email=t@example.com commit -qm first
    git archive HEAD | tar -x -C archive; cp -r cli copy; git rev-parse --short=12 HEAD)");

  EXPECT_EQ(commit_of("."), commit);
  EXPECT_EQ(commit_of("archive"), commit);
  // It lies inside a repository, but that is not its own.
  EXPECT_EQ(commit_of("copy"), "unknown\n");
  in_folder("echo >>cli/commit");
  EXPECT_EQ(commit_of("."), commit.substr(0, 12) + "-dirty\n");
}

}  // namespace
}  // namespace podkeeper::testing
