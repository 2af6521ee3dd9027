#include "tests/cluster/fixture.h"

namespace podkeeper::testing {
namespace {

// k9s in a terminal of tmux, which tells what is on the screen.
class K9s : public KubectlTest {
 protected:
  static Path program() { return build_dir() / "clients/k9s"; }

  void SetUp() override {
    if (!path_exists(program())) GTEST_SKIP() << "needs k9s; see ./dev test";
    KubectlTest::SetUp();
  }
  void TearDown() override {
    if (terminal_ && HasFailure()) std::cerr << tmux("capture-pane -p").out;
    KubectlTest::TearDown();
  }
  void start_cluster() override { start("a b"); }

  void launch() {
    // It would otherwise ask the internet for its latest release.
    must(make_directories(node().path(".config/k9s"), 0700));
    write_text(node().path(".config/k9s/config.yaml"), "k9s: {skipLatestRevCheck: true}");
    terminal_.emplace(command("LANG=C.UTF-8 exec tmux -S terminal -f /dev/null -D"));
    await("tmux", [&] { return path_exists(node().path("terminal")); });
    ASSERT_EQ(tmux("new-session -d -x 200 -y 50 " + program().native() + " --splashless --logFile k9s.log").code, 0);
  }
  void press(const std::string& keys) { ASSERT_EQ(tmux("send-keys " + keys).code, 0); }
  void await_screen(const std::string& pattern) {
    await(pattern + " on the screen", [&] { return Value(tmux("capture-pane -p").out, ContainsRegex(pattern)); });
  }

 private:
  Finished tmux(const std::string& line) { return run(command("LANG=C.UTF-8 tmux -S terminal " + line)); }

  std::optional<Process> terminal_;
};

TEST_F(K9s, ListsPodsNodesAndEventsAndShowsLogsAndAShell) {
  apply(PodBuilder{"web", {"sh", "-c", "echo first words; exec sleep 1000"}}
            .with("env", "[{name: PLACE, value: inside}]")
            .spec("nodeName", "b")
            .yaml());
  launch();
  await_screen("web[^\n]* 1/1 +Running +0 +[0-9]+ ");

  press("l");
  await_screen("first words");
  press("Escape");
  await_screen("1/1 +Running");
  press("s");
  await_screen("Pod: default/web");
  press("'echo $PLACE $((6 * 7))' Enter");
  await_screen("inside 42");
  press("exit Enter");
  await_screen("1/1 +Running");

  press(":nodes Enter");
  await_screen(" a +Ready [^\n]*\n[^\n]* b +Ready ");
  press(":events Enter");
  await_screen("Started +pod/web");
}

}  // namespace
}  // namespace podkeeper::testing
