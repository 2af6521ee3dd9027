// Reboots on a small ext4 disk that something else has filled.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class FullExt4 : public NodeTest {
 protected:
  void SetUp() override {
    NodeTest::SetUp();
    if (!node) return;
    if (!path_exists("/dev/loop-control")) GTEST_SKIP() << "needs loop devices";
    in_folder(
        "truncate -s 64M disk; mkfs.ext4 -q -b 4096 -N 512 disk; mkdir state; mount -o loop disk state; chmod 700 "
        "state");
    write_text(node->path("config.yaml"), "{}");
    write_text(node->manifests() / "db.yaml", node->pod("db").in_set("StatefulSet", 1));
    write_text(node->manifests() / "web.yaml", node->pod("web").in_set("Deployment", 1));
    boot();
  }
  void TearDown() override {
    NodeTest::TearDown();
    if (node) run({"umount", "--lazy", node->state(), "/proc/sys/kernel/random/boot_id"});
  }

  void in_folder(const std::string& script) const { shell("cd " + node->path("").native() + "; " + script); }
  // ext4 finds a little more room after each sync.
  void fill() const { in_folder("for round in 1 2 3; do cat /dev/zero >>state/filler || true; sync -f state; done"); }
  void shut_down() const {
    node->agent().signal(SIGINT);
    node->agent().wait();
  }
  void boot() {
    in_folder("echo " + std::to_string(++boots_) + " >boot_id");
    if (boots_ == 1) in_folder("mount --bind boot_id /proc/sys/kernel/random/boot_id");
    node->start_foreground(node->manifests());
    node->await_event("db start", boots_);
    node->await_event("web start", boots_);
    node->await_status("db-0", "Running");
  }

 private:
  int boots_ = 0;
};

TEST_F(FullExt4, WorkloadsComeBackAfterEachOrderlyReboot) {
  shut_down();
  fill();
  boot();

  fill();
  shut_down();
  fill();
  boot();
}

TEST_F(FullExt4, SoTheyDoWhenOnlyRootsOwnBlocksAreLeft) {
  shut_down();
  in_folder("fallocate -l $(($(stat -fc '%a * %S' state))) state/filler");
  boot();
}

TEST_F(FullExt4, SoTheyDoWithNoInodeLeft) {
  shut_down();
  in_folder("mkdir state/many; seq 512 | (cd state/many; xargs touch) || true");
  boot();
}

}  // namespace
}  // namespace podkeeper::testing
