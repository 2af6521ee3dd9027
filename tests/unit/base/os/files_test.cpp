#include <gmock/gmock.h>

#include "base/os/unix_socket.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::ElementsAre;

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

}  // namespace
}  // namespace podkeeper::testing
