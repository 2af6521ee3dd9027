// `exec -t` in a container that has an image, where podkeeper-reaper relays the terminal.
#include <fcntl.h>
#include <poll.h>

#include <list>

#include "tests/process/image_fixture.h"

namespace podkeeper::testing {
namespace {

using ::testing::_;
using ::testing::EndsWith;
using ::testing::FieldsAre;

using ImageTerminal = ImageTest;

TEST_F(ImageTerminal, LosesNothingThatItsCommandWroteLast) {
  node->run_pod(pod_of(publish("1")));

  for (const std::string lines : {"1", "2000", "20000"}) {
    const std::string wanted = shell("seq " + lines + R"( | sed 's/$/\r/')");
    // So many at once that some commands end before anything has been read.
    std::list<Process> execs;
    while (execs.size() < 30) execs.emplace_back(node->command({"exec", "-t", "app", "--", "seq", lines}));
    for (Process& exec : execs) {
      ASSERT_EQ(exec.wait(), 0) << exec.err();
      ASSERT_TRUE(exec.out() == wanted) << exec.out().size() << " bytes of " << wanted.size();
    }
  }
}

TEST_F(ImageTerminal, PassesKeysAndAFloodAndEndsWithItsCommand) {
  node->run_pod(pod_of(publish("1")));
  // The keys are typed once the script has printed "up".
  const auto type_into = [&](const std::string& script, const std::string& keys) {
    const UniqueFd keyboard{::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
    ::unlockpt(keyboard.get());
    Argv argv = node->command({"exec", "-it", "app", "--", "sh", "-c", script});
    argv.insert(argv.begin(), {"sh", "-c", R"(exec "$@" <"$0")", ::ptsname(keyboard.get())});
    Process exec{argv};
    await("the script to begin", [&] { return exec.out().starts_with("up"); });
    must(write_all(keyboard.get(), "the keyboard", keys));
    return Finished{exec.wait(), exec.out(), exec.err()};
  };

  EXPECT_THAT(type_into("trap 'echo caught; exit 5' INT; printf up; while :; do sleep 0.1; done", "\3"),
              FieldsAre(5, "up^Ccaught\r\n", _));
  // The script reads only when it has written more than the terminals hold, and so has the typist.
  EXPECT_THAT(type_into("stty -echo; echo up; seq 100000; head -n 20000 | tail -n 1", shell("seq 20000")).out,
              EndsWith("\n100000\r\n20000\r\n"));
  EXPECT_EQ(node->cli({"exec", "-t", "app", "--", "sh", "-c", "trap '' HUP; yes & exit 3"}).code, 3);
  await("the hang-up to end it", [&] { return inside("app", "ps").find("yes") == std::string::npos; });
  EXPECT_THAT(node->cli({"exec", "-t", "app", "--", "nope"}).err, HasSubstr("executable file `nope` not found"));
}

TEST_F(ImageTerminal, OneThatNobodyReadsHoldsUpNoStop) {
  // In the host's PID namespace, the end of the main process does not take the others with it.
  node->run_pod(pod_of(publish("1")).spec("hostPID", "true").grace(10min));
  const Path pipe = node->path("pipe");
  shell("mkfifo " + pipe.native());
  const UniqueFd unread = must(open_file(pipe, O_RDWR));
  Argv argv = node->command({"exec", "-t", "app", "--", "yes"});
  argv.insert(argv.begin(), {"sh", "-c", R"(exec "$@" >"$0")", pipe});
  const Process exec{argv};
  await("the pipe to fill", [&] {
    pollfd entry{unread.get(), POLLOUT, 0};
    return ::poll(&entry, 1, 0) == 0;
  });

  node->remove("app");

  await_nothing_left();
}

TEST_F(ImageTerminal, AContainerWithoutTerminalsSaysSo) {
  node->run_pod(pod_of(publish("1"))
                    .with("volumeMounts", "[{name: empty, mountPath: /dev/pts}]")
                    .spec("volumes", "[{name: empty, emptyDir: {}}]"));

  EXPECT_THAT(node->cli({"exec", "-t", "app", "--", "true"}), FieldsAre(1, "", HasSubstr("gives no terminal")));
}

}  // namespace
}  // namespace podkeeper::testing
