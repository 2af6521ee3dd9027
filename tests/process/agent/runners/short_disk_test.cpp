// A small disk that runs short, under the default thresholds.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class ShortDisk : public NodeTest {
 protected:
  void start_on_a_small_disk() const {
    must(make_directories(node->state()));
    shell("mount -t tmpfs -o mode=700,size=100M tmpfs " + node->state().native());
    write_text(node->path("config.yaml"), "{}");
    node->start_agent();
  }
  void leave_free(const std::string& bytes) const {
    shell("cd " + node->state().native() + "; fallocate -l $(($(stat -fc '%a * %S' .) - " + bytes + ")) filler");
  }
  PodBuilder writer(const std::string& name, const std::string& script) const {
    return PodBuilder{name, sh(script + "; exec " + puppet_line(name))}
        .spec("volumes", "[{name: v, emptyDir: {}}]")
        .with("volumeMounts", "[{name: v, mountPath: /run/v}]");
  }
  void TearDown() override {
    NodeTest::TearDown();
    if (node) run({"umount", "--lazy", node->state()});
  }
};

TEST_F(ShortDisk, OnlyThePodThatHoldsEnoughIsEvicted) {
  start_on_a_small_disk();
  node->write(writer("small", "head -c 8K /dev/zero >/run/v/data"));
  node->write(writer("talker", "yes $(seq 200) | head -c 1700K").priority(1));
  node->write(writer("hoarder", "head -c 5M /dev/zero >/run/v/data").priority(2));
  for (const std::string name : {"small", "talker", "hoarder"}) node->await_event(name + " start");

  leave_free("(9 << 20)");

  await("an eviction", [&] { return !node->journal().events_but_starts().empty(); });
  EXPECT_EQ(node->journal().events_but_starts().front(), "hoarder SIGTERM");
}

}  // namespace
}  // namespace podkeeper::testing
