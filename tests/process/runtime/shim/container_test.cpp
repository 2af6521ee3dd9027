// What a container's process finds, and what becomes of it.
#include <fcntl.h>
#include <sys/mount.h>

#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

using Container = NodeTest;
const std::string kState = "status.containerStatuses.0.state.";

TEST_F(Container, StartsWithNothingOfTheAgents) {
  Argv careless{"sh", "-c", "trap '' HUP USR1; umask 077; exec 7</dev/null; exec \"$@\"", "sh"};
  std::ranges::copy(node->command({"agent", "--manifests", node->manifests()}), std::back_inserter(careless));
  node->launch(careless, {"AGENT_SECRET=1"});

  node->run_pod(
      PodBuilder{"plain", {"sleep", "1000"}}.with("workingDir", "/usr").with("env", "[{name: A, value: 'x y'}]"));

  const Path cgroup = trim(shell("echo " + node->cgroup().path().native() + "/*.main"));
  const std::string pid{trim(must(read_file(cgroup / "cgroup.procs")))};
  const Path proc = "/proc/" + pid;
  await("it to finish loading", [&] { return must(read_file(proc / "stat")).find(") S ") != std::string::npos; });
  EXPECT_THAT(must(list_directory(proc / "fd")), ElementsAre("0", "1", "2"));
  EXPECT_EQ(read_symlink(proc / "fd/0"), "/dev/null");
  EXPECT_EQ(read_symlink(proc / "cwd"), "/usr");
  EXPECT_EQ(shell("tr '\\0' '\\n' <" + proc.native() + "/environ | cut -d= -f1 | sort | xargs"),
            "A HOME HOSTNAME PATH\n");
  EXPECT_THAT(must(read_file(proc / "status")),
              AllOf(HasSubstr("SigBlk:\t0000000000000000"), HasSubstr("SigIgn:\t0000000000000000"),
                    HasSubstr("Umask:\t0022"), HasSubstr("NSpgid:\t" + pid + "\n")));
}

TEST_F(Container, ArgumentsStayTextAndVariablesExpand) {
  node->start_agent();
  node->write(PodBuilder{"echo", {"printf", "[%s]"}}
                  .restart("Never")
                  .with("env", "[{name: A, value: one}, {name: B, value: $(A)-two}]")
                  .with("args", "['$(B)', '$$(B)', '$(NOPE)', '; rm `x` $HOME *']"));
  node->await_status("echo", "Completed");
  EXPECT_EQ(node->output({"logs", "echo"}), "[one-two][$(B)][$(NOPE)][; rm `x` $HOME *]");
}

TEST_F(Container, OneThatCannotStartSaysWhy) {
  write_text(node->path("script"), "#!/bin/sh\r\n");
  shell("chmod +x " + node->path("script").native());
  node->start_agent();
  for (auto [pod, message] :
       {std::pair{PodBuilder{"path", {"/no/such"}}, "exec /no/such: No such file or directory"},
        std::pair{PodBuilder{"name", {"nosuch"}}, "searched PATH=/usr/local/sbin"},
        std::pair{PodBuilder{"line", {"sleep 100"}}, "give each argument as an item"},
        std::pair{PodBuilder{"mode", {"/etc/passwd"}}, "exec /etc/passwd: Permission denied"},
        std::pair{PodBuilder{"crlf", {node->path("script")}}, "its interpreter does not"},
        std::pair{PodBuilder{"dir", {"true"}}.with("workingDir", "/nowhere"), "working directory /nowhere"}}) {
    node->write(pod.restart("Never"));
    node->await_status(pod.name(), "StartError");
    EXPECT_THAT(node->field(pod.name(), kState + "terminated.message"), HasSubstr(message));
    EXPECT_EQ(node->field(pod.name(), kState + "terminated.exitCode"), "128");
  }
  await_nothing_left();
}

TEST_F(Container, RestartsAtOnceAndThenBacksOffWithoutItsNeighbour) {
  node->start_agent();
  node->write(node->pod("pair").container("flaky", sh("echo run $$$$; exit 3")));

  node->await_status("pair", "CrashLoopBackOff");

  EXPECT_EQ(node->field("pair", "status.containerStatuses.0.restartCount"), "0");
  EXPECT_EQ(node->field("pair", "status.containerStatuses.1.restartCount"), "1");
  EXPECT_EQ(node->field("pair", "status.containerStatuses.1.lastState.terminated.exitCode"), "3");
  EXPECT_THAT(node->output({"get", "pods"}), HasSubstr("1/2"));
}

TEST_F(Container, NoDescendantSurvivesItsMainProcessOrItsPod) {
  node->start_agent();
  node->run_pod(
      PodBuilder{"tree", sh("setsid " + puppet_line("child", {"ignore"}) + " & exec " + puppet_line("main"))}.grace(
          1s));
  const int first_child = node->await_event("child start").pid;

  ::kill(node->await_event("main start").pid, SIGKILL);
  const int second_child = node->await_event("child start", 2).pid;
  EXPECT_FALSE(is_running(first_child));

  node->remove("tree");
  await_nothing_left();
  EXPECT_FALSE(is_running(second_child));
}

TEST_F(Container, RunsWithoutRootOrCgroupsAndSaysWhatIsNotEnforced) {
  const std::string folder = node->path("").native();
  shell("cp " + built("podkeeper") + " " + built("podkeeper-shim") + " " + built("podkeeper-coordinator") + " " +
        built("puppet") + " " + folder + "; chown -R nobody " + folder);
  const std::string puppet = folder + "puppet " + folder + "journal ";
  node->write(
      PodBuilder{"limited", sh(puppet + "child & " + puppet + "main")}.with("resources", "{limits: {memory: 64Mi}}"));
  // The test's cgroup holds it all the same, so that a failure leaves nothing behind.
  Process agent{{"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", folder + "podkeeper", "run",
                 node->manifests(), "--state-dir", node->state(), "--config", node->path("config.yaml")},
                {},
                node->cgroup().directory_fd()};
  node->await_event("child start");
  node->await_event("main start");

  agent.signal(SIGTERM);

  EXPECT_EQ(agent.wait(), 0);
  EXPECT_THAT(agent.out(), AllOf(HasSubstr("tracked by process group"),
                                 HasSubstr("memory setting of container main is not enforced")));
  EXPECT_EQ(node->journal().count("child SIGTERM"), 1);
  EXPECT_THAT(node->leftovers(), IsEmpty());
}

using Logs = NodeTest;

TEST_F(Logs, AreInTheCriFormatAndReadBackAsWritten) {
  node->start_agent();
  node->write(
      PodBuilder{"talk", sh("echo out; head -c 20000 /dev/zero | tr '\\0' x; echo; echo err >&2")}.restart("Never"));
  node->await_status("talk", "Completed");

  EXPECT_THAT(shell("cat " + node->state().native() + "/pods/*/main/0-0.log | cut -c 1-43"),
              ::testing::ContainsRegex("^[-0-9]{10}T[:0-9]{8}\\.[0-9]{9}Z stdout F out\n"));
  EXPECT_THAT(split(node->output({"logs", "talk"}), '\n'),
              ::testing::UnorderedElementsAre("out", std::string(20000, 'x'), "err", ""));
}

TEST_F(Logs, PreviousTailAndTimestamps) {
  node->start_agent();
  node->run_pod(PodBuilder{"twice", sh("cd " + node->path("").native() +
                                       "; test -e ran && { seq 5; exec sleep 1000; }; touch ran; echo first run")});
  node->await_output({"logs", "twice"}, "5\n");

  EXPECT_EQ(node->output({"logs", "--previous", "twice"}), "first run\n");
  EXPECT_EQ(node->output({"logs", "pod/twice-node", "--tail", "2"}), "4\n5\n");
  EXPECT_THAT(node->output({"logs", "twice", "--tail=1", "--timestamps"}), ::testing::MatchesRegex("20.*Z 5\n"));
  EXPECT_THAT(node->cli({"logs", "twice", "-c", "other"}).err, HasSubstr("no container \"other\"; it has main"));
}

TEST_F(Logs, FollowingCrossesRotationsWithoutAGap) {
  node->configure("containerLogMaxSize: 4Ki\ncontainerLogMaxFiles: 3");
  node->start_agent();
  shell("mkfifo " + node->path("input").native());
  node->run_pod(PodBuilder{"counter", {"cat", node->path("input")}}.restart("Never"));
  Process follower{node->command({"logs", "-f", "counter"})};
  UniqueFd input = must(open_file(node->path("input"), O_WRONLY));

  std::string written;
  for (int batch = 0; batch < 20; ++batch) {
    std::string lines;
    for (int line = 0; line < 50; ++line) lines += std::to_string(batch * 50 + line) + "\n";
    must(write_all(input.get(), "input", lines));
    written += lines;
    await("the follower to catch up", [&] { return follower.out() == written; });
  }
  input.reset();

  EXPECT_EQ(follower.wait(), 0);
  EXPECT_EQ(follower.out(), written);
  EXPECT_EQ(shell("ls " + node->state().native() + "/pods/*/main | wc -l"), "3\n");
}

TEST_F(Logs, AFloodIsCappedAndDelaysNoStop) {
  node->configure("containerLogMaxSize: 64Ki\ncontainerLogMaxFiles: 3");
  node->start_agent();
  node->run_pod(PodBuilder{"flood", sh("trap '' TERM; exec yes")}.grace(2s));
  const Path logs = node->state() / "pods" / node->field("flood", "metadata.uid") / "main";

  node->remove("flood");
  await("the flood to be killed", [&] {
    std::error_code rotated;
    for (const std::string& name : must(list_directory(logs))) {
      const auto size = file_size(logs / name, rotated);
      EXPECT_TRUE(rotated || size <= 65536) << size;
    }
    return node->leftovers().empty();
  });

  EXPECT_EQ(must(list_directory(logs)).size(), 3);
  EXPECT_FALSE(path_exists(logs / "0-0.log"));
}

TEST_F(Logs, AFullDiskBlocksNoContainerAndIsReported) {
  must(make_directories(node->state()));
  ASSERT_EQ(::mount("tmpfs", node->state().c_str(), "tmpfs", 0, "size=256k"), 0);
  node->start_agent();
  const std::string folder = node->path("").native();
  // The blanks push the numbers out of the pipe, whose last lines would otherwise fill the disk again once it has room.
  const std::string chatter =
      "cd " + folder +
      "; test -e ran || { read x <crash; touch ran; exit 1; }; read x <flood; seq 300000; printf %70000s; " +
      puppet_line("survivor", {"quit=0"}) + "; read x <speak; echo after; sleep 1000";
  shell("cd " + folder + "; mkfifo crash flood speak");
  node->run_pod(PodBuilder{"chatty", sh(chatter)});
  write_text(node->path("crash"), "\n");
  await("the restart", [&] { return node->field("chatty", "status.containerStatuses.0.restartCount") == "1"; });

  node->kill_agent();
  shell("cat /dev/zero >" + node->state().native() + "/filler || true");
  write_text(node->path("flood"), "\n");
  node->await_event("survivor exit");
  std::filesystem::remove(node->state() / "filler");
  write_text(node->path("speak"), "\n");
  node->start_agent();

  node->await_output({"logs", "chatty"}, "after\n");
  EXPECT_THAT(node->output({"logs", "chatty"}), HasSubstr("bytes of output were dropped"));
  EXPECT_THAT(node->output({"describe", "pod", "chatty"}),
              AllOf(HasSubstr("LogsDropped"), HasSubstr("No space left on device")));
  ::umount2(node->state().c_str(), MNT_DETACH);
}

}  // namespace
}  // namespace podkeeper::testing
