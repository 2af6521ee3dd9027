#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Exec : public RunningNodeTest {
 protected:
  void SetUp() override {
    RunningNodeTest::SetUp();
    if (node) node->run_pod(node->pod("app"));
  }

  std::string exec_line(const std::string& rest) const { return join(node->command({"exec"}), " ") + " " + rest; }
};

TEST_F(Exec, WordsStreamsAndTheExitCodePassThroughExactly) {
  const Finished finished = node->cli({"exec", "app", "--", "sh", "-c", "printf '<%s>' \"$@\"; echo oops >&2; exit 7",
                                       "sh", "[a,b]", "", "-n", "--", "$(A)"});

  EXPECT_EQ(finished.out, "<[a,b]><><-n><--><$(A)>");
  EXPECT_EQ(finished.err, "oops\ncommand terminated with exit code 7\n");
  EXPECT_EQ(finished.code, 7);
}

TEST_F(Exec, InputIsPassedOnlyWhenAskedFor) {
  const std::string file = node->path("random");
  shell("head -c 20M /dev/urandom >" + file + "; " + exec_line("-i app -- cat <" + file + " | cmp - " + file));
  EXPECT_EQ(shell("echo unread | " + exec_line("app -- cat")), "");
  EXPECT_EQ(shell(exec_line("app -- yes 2>/dev/null | head -n 1")), "y\n");
}

TEST_F(Exec, ATerminalHasTheCallersSizeAndTakesItsKeys) {
  const std::string mark = node->path("listening");
  write_text(node->path("inner"),
             "stty size; trap 'echo interrupted; exit' INT; touch " + mark + "; sleep 1000 & wait");
  write_text(node->path("outer"), "stty rows 31 cols 97; before=$(stty -g); " +
                                      exec_line("-it app -- sh " + node->path("inner").native()) +
                                      "; test $before = $(stty -g) && echo restored");

  const std::string seen = shell("(until test -e " + mark + "; do sleep 0.01; done; printf '\\003') | script -qc 'sh " +
                                 node->path("outer").native() + "' /dev/null");

  EXPECT_THAT(seen, AllOf(HasSubstr("31 97\r\n"), HasSubstr("interrupted"), HasSubstr("restored")));
}

TEST_F(Exec, AnyUserCanOpenItsStreamsByName) {
  node->run_pod(PodBuilder{"user", {"sleep", "1000"}}.with("securityContext", "{runAsUser: 4321}"));
  EXPECT_EQ(inside("user", "echo pipe >/dev/stdout"), "pipe\n");
  EXPECT_EQ(node->output({"exec", "-t", "user", "--", "sh", "-c", "echo terminal >$(tty)"}), "terminal\r\n");
}

TEST_F(Exec, TheCommandEndsWithItsCallerOrItsContainerButNotWithTheAgent) {
  const auto start = [&](const std::string& name) {
    return node->command({"exec", "app", "--", "sh", "-c", "exec " + puppet_line(name, {"ignore"})});
  };
  Process first{start("first")};
  Process second{start("second")};
  const int doomed = node->await_event("first start").pid;
  const int survivor = node->await_event("second start").pid;

  first.signal(SIGKILL);
  await_death(doomed);
  node->kill_agent();
  EXPECT_EQ(node->output({"exec", "app", "--", "echo", "still here"}), "still here\n");
  node->start_agent();
  EXPECT_TRUE(is_running(survivor));

  node->remove("app");
  EXPECT_EQ(second.wait(10s), 1);
  EXPECT_THAT(second.err(), HasSubstr("container main is not running"));
}

TEST_F(Exec, WhatCannotRunSaysWhy) {
  node->write(node->pod("held").priority_class("missing"));
  node->await_status("held", "PriorityClassNotFound");

  EXPECT_THAT(node->cli({"exec", "app", "--", "nope"}).err, HasSubstr("exec nope: No such file"));
  EXPECT_THAT(node->cli({"exec", "app"}).err, HasSubstr("give a command"));
  EXPECT_THAT(node->cli({"exec", "app", "-c", "side", "--", "true"}).err,
              HasSubstr("no container \"side\"; it has main"));
  EXPECT_THAT(node->cli({"exec", "held", "--", "true"}).err,
              HasSubstr("is not running: Waiting for the PriorityClass"));
}

}  // namespace
}  // namespace podkeeper::testing
