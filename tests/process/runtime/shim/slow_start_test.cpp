// A start that is slow, for whatever reason, holds up nothing else in its shim.
#include <fcntl.h>

#include <fmt/core.h>

#include "tests/process/image_fixture.h"
#include "tests/support/stand_in.h"

namespace podkeeper::testing {
namespace {

class SlowStart : public ImageTest {
 protected:
  // From now on a call of crun that has `flag` waits before the real crun, or after it, until the gate is opened.
  void hold_crun(bool after = false, const std::string& flag = "--detach") {
    const std::string wait =
        "case \"$*\" in *" + flag + "*) touch waiting; until test -e gate; do sleep 0.02; done; esac";
    const std::string real = node->path("real-crun").native() + " \"$@\"";
    const std::string pause = fmt::format("(cd {}; {})", node->path("").native(), wait);
    std::filesystem::copy_file("/usr/bin/crun", node->path("real-crun"));
    crun_.emplace("/usr/bin/crun", "#!/bin/sh\n" + (after ? real + " && " + pause : pause + "; exec " + real));
  }
  void await_crun() const {
    await("crun to be called", [&] { return path_exists(node->path("waiting")); });
  }
  void open_gate() const { write_text(node->path("gate"), ""); }

 private:
  std::optional<StandIn> crun_;
};

TEST_F(SlowStart, ASiblingGetsItsSignalWhileCrunHangsAndCrunIsKilledAtTheDeadline) {
  const std::string image = publish("1");
  hold_crun();
  node->write(node->pod("app").grace(3s).container("slow", {"sleep", "1000"}).with("image", image));
  node->await_event("app start");
  await_crun();

  node->remove("app");

  node->await_event("app SIGTERM");
  await_described("app", "it was stopped before its program had started");
  await_nothing_left();
}

TEST_F(SlowStart, TheNextContainerStartsAndIsServedMeanwhileAndANewAgentWaitsOn) {
  const std::string image = publish("1");
  node->output({"image", "pull", image});
  hold_crun();
  node->write(pod_of(image).container("other", node->puppet("other")));
  await_crun();
  node->await_event("other start");
  node->kill_agent();
  node->start_agent();

  node->await_field("app", "status.containerStatuses.1.ready", "true");
  EXPECT_EQ(node->output({"exec", "app", "-c", "other", "--", "echo", "served"}), "served\n");
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.state.waiting.reason"), "ContainerCreating");
  open_gate();
  node->await_ready("app");
  EXPECT_EQ(node->field("app", "status.containerStatuses.0.restartCount"), "0");
}

TEST_F(SlowStart, AProbeAndAHookThatHangInCrunDelayNoExecAndNoSignal) {
  const std::string image = publish("1");
  hold_crun(false, "--process");
  node->write(pod_of(image)
                  .grace(2s)
                  .pre_stop({"true"})
                  .with("readinessProbe", "{timeoutSeconds: 600, " + exec_handler({"true"}) + "}")
                  .container("other", node->puppet("other")));
  await_crun();
  node->await_event("other start");
  EXPECT_EQ(node->output({"exec", "app", "-c", "other", "--", "echo", "served"}), "served\n");

  node->remove("app");

  node->await_event("other SIGTERM");
  await_nothing_left();
}

TEST_F(SlowStart, AProgramThatEndsBeforeCrunHasLeftKeepsItsExitCode) {
  const std::string image = publish("1");
  hold_crun(true);
  node->write(pod_of(image).with("command", "[sh, -c, 'exit 7']").restart("Never"));
  await_crun();
  open_gate();
  node->await_field("app", "status.containerStatuses.0.state.terminated.exitCode", "7");
}

TEST_F(SlowStart, AProgramOrAHookThatCannotBeReadYetDelaysNoSignal) {
  // exec waits for a lease on the file, as it would for a file server.
  const Path program = node->path("slow");
  std::filesystem::copy_file("/bin/true", program);
  std::signal(SIGIO, SIG_IGN);
  const UniqueFd leased = must(open_file(program, O_RDONLY));
  ASSERT_EQ(::fcntl(leased.get(), F_SETLEASE, F_WRLCK), 0);
  node->write(node->pod("main").grace(1s).container("slow", {program}));
  node->await_event("main start");
  await("the exec", [&] { return ::fcntl(leased.get(), F_GETLEASE) != F_WRLCK; });
  node->run_pod(node->pod("hook").grace(1s).pre_stop({program}).container("other", node->puppet("other")));
  node->await_event("other start");

  for (const char* pod : {"main", "hook"}) node->remove(pod);

  for (const char* event : {"main SIGTERM", "other SIGTERM", "hook SIGTERM"}) node->await_event(event);
  await_nothing_left();
}

}  // namespace
}  // namespace podkeeper::testing
