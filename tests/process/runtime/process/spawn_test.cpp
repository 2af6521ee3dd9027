// What spawn() promises of a child whose parent dies.
#include "runtime/process/spawn.h"

#include <sys/wait.h>

#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

using Spawn = NodeTest;

TEST_F(Spawn, AContainedChildDoesNotOutliveAParentThatDiedBeforeItRan) {
  // The child is born frozen, and so runs its first instruction only after its parent has gone.
  const runtime::Cgroup cgroup = must(runtime::Cgroup::create(node->cgroup().path() / "frozen"));
  must(cgroup.write("cgroup.freeze", "1"));
  const runtime::SpawnOptions options{
      .argv = {"/usr/bin/touch", node->path("ran")}, .cgroup = cgroup.directory_fd(), .contained = true};
  const pid_t parent = ::fork();
  if (parent == 0) ::_exit(runtime::Spawning::begin(options) ? 0 : 1);
  ASSERT_EQ(::waitpid(parent, nullptr, 0), parent);
  await("the child to be in its cgroup", [&] { return cgroup.populated(); });

  must(cgroup.write("cgroup.freeze", "0"));

  await("the child to end", [&] { return !cgroup.populated(); });
  EXPECT_FALSE(path_exists(node->path("ran")));
}

}  // namespace
}  // namespace podkeeper::testing
