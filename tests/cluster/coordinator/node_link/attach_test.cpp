// kubectl attach, run and cp, with host programs and with images.
#include <fcntl.h>
#include <sys/ioctl.h>

#include "tests/cluster/coordinator/node_link/streams.h"
#include "tests/support/registry.h"

namespace podkeeper::testing {
namespace {

class Attach : public KubectlTest {
 protected:
  void start_cluster() override { start("a", "insecureRegistries: ['127.0.0.1:5000']\n"); }

  void run_script(const PodBuilder& pod) {
    apply(pod.yaml());
    await_field("pod/" + pod.name(), ".status.phase", "Running");
  }
  // It prints "waiting" until the file "go" exists, and then runs `rest`.
  PodBuilder talker(const std::string& rest) {
    const std::string go = node().path("go");
    return PodBuilder{"talker", {"sh", "-c", "until test -e " + go + "; do echo waiting; sleep 0.1; done; " + rest}}
        .restart("Never");
  }
  static void await_text(const Process& client, const std::string& part) {
    await(quote(part), [&] { return client.out().find(part) != std::string::npos; });
  }
};

class AttachToEither : public Attach, public WithParamInterface<const char*> {
 protected:
  std::string image() {
    if (GetParam() == std::string_view{"host"}) return "host";
    const ImageLayout layout;
    layout.build("1", "--config.user app");
    return registry_.emplace().push(layout.source("1"), "app:1");
  }

 private:
  std::optional<Registry> registry_;
};

INSTANTIATE_TEST_SUITE_P(Kinds, AttachToEither, Values("host", "image"),
                         [](const auto& kind) { return std::string{kind.param}; });

// A terminal for kubectl to run in.
class Keyboard {
 public:
  Keyboard() { ::unlockpt(master_.get()); }

  std::string path() const { return ::ptsname(master_.get()); }
  void type(const std::string& keys) const { must(write_all(master_.get(), "the keyboard", keys)); }
  void resize(unsigned short rows, unsigned short columns) const {
    const winsize size{rows, columns, 0, 0};
    ::ioctl(master_.get(), TIOCSWINSZ, &size);
  }
  void await_shown(const std::string& part) {
    await(quote(part) + " on the screen", [&] {
      std::array<char, 4096> buffer{};
      screen_.append(buffer.data(), std::max<ssize_t>(::read(master_.get(), buffer.data(), buffer.size()), 0));
      return screen_.find(part) != std::string::npos;
    });
    screen_.erase(0, screen_.find(part) + part.size());
  }
  // The shell leads a session, so the terminal becomes its controlling one.
  std::string around(const std::string& line) const { return "exec " + line + " <>" + path() + " >&0 2>&0"; }

 private:
  UniqueFd master_{::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
  std::string screen_;
};

TEST_P(AttachToEither, RunPassesInputToItsEndAndTheExitCodeBack) {
  const std::string start = "kubectl run -i --rm -q --restart=Never --image=" + image();

  const Finished copied =
      run(command("head -c 8M /dev/urandom >in; " + start + " copy --command -- cat <in | cmp - in"));
  const Finished failed =
      run(command("echo word | " + start + " fail --command -- sh -c 'cat /dev/stdin >&2; exit 7'"));

  EXPECT_EQ(copied.code, 0) << copied.out << copied.err;
  EXPECT_THAT(failed, FieldsAre(7, "", HasSubstr("word\n")));
  await("the pods to go", [&] { return kubectl("get pods -o name").empty(); });
}

TEST_P(AttachToEither, RunGivesAShellATerminalThatIsResizedAndCanBeLeftAndResumed) {
  Keyboard first;
  first.resize(11, 77);
  Process session{
      command(first.around("kubectl run -it shell --restart=Never --command --image=" + image() + " -- sh"))};
  first.await_shown("try pressing enter");
  first.type("until stty size | grep -x '11 7.'; do sleep 0.1; done; echo $TERM; kept=yes\n");
  first.await_shown("11 77\r\nxterm\r\n");
  first.resize(22, 88);
  first.type("until stty size | grep -x '22 8.'; do sleep 0.1; done\n");
  first.await_shown("22 88\r\n");
  first.type("sh -c 'echo $((6 * 7)); exec sleep 1000'\n");
  first.await_shown("42\r\n");
  first.type("\3");
  first.await_shown("^C");
  first.type("echo status $?\n");
  first.await_shown("status 130\r\n");
  session.signal(SIGKILL);
  await("the helper to end", [&] { return call_helpers_of(node()).empty(); });

  Keyboard second;
  Process resumed{command(second.around("kubectl attach -it shell"))};
  second.await_shown("try pressing enter");
  second.type("echo kept $kept; exit 3\n");
  second.await_shown("kept yes\r\n");

  EXPECT_EQ(resumed.wait(), 0);
  await_field("pod/shell", ".status.containerStatuses[0].state.terminated.exitCode", "3");
  EXPECT_THAT(kubectl("logs shell"), AllOf(HasSubstr("11 77\nxterm\n"), HasSubstr("kept yes\n")));
}

TEST_F(Attach, InputStaysOpenForTheNextClientUnlessItIsOnce) {
  run_script(PodBuilder{"open", {"sh", "-c", "cat; echo ended"}}.with("stdin", "true"));

  for (const std::string word : {"one", "two"}) {
    EXPECT_EQ(run(command("echo " + word + " | kubectl attach -qi open")).code, 0);
    node().await_output({"logs", "open"}, word);
  }

  EXPECT_EQ(kubectl("logs open"), "one\ntwo\n");
}

TEST_F(Attach, ShowsAnyContainersOutputToSeveralClientsUpToItsLastByte) {
  run_script(talker("seq 300000; echo last >&2"));
  Process quick{command("exec kubectl attach -q talker")};
  Process slow{command("kubectl attach -q talker | while read line; do echo $line; done")};
  for (const Process* client : {&quick, &slow}) await_text(*client, "waiting");

  write_text(node().path("go"), "");

  const std::string numbers = shell("seq 300000");
  for (Process* client : {&quick, &slow}) {
    EXPECT_EQ(client->wait(), 0);
    EXPECT_TRUE(client->out().ends_with("waiting\n" + numbers));
    EXPECT_EQ(client->err(), "last\n");
  }
  EXPECT_EQ(kubectl("logs talker | grep -o -e 300000 -e last | sort"), "300000\nlast\n");
}

TEST_F(Attach, AClientThatStopsReadingIsDetachedAndTheContainerGoesOn) {
  run_script(talker("head -c 100M /dev/zero; echo; echo through; exec sleep 1000"));
  Process client{command("exec kubectl attach -q talker")};
  await_text(client, "waiting");
  client.signal(SIGSTOP);

  write_text(node().path("go"), "");

  EXPECT_EQ(kubectl("exec talker -- echo served"), "served\n");
  node().await_output({"logs", "talker", "--tail", "1"}, "through");
  client.signal(SIGCONT);
  EXPECT_EQ(client.wait(), 1);
  EXPECT_THAT(client.err(), HasSubstr("output was not being read"));
}

TEST_F(Attach, AClientThatStopsReadingDelaysNoStop) {
  const std::string done = node().path("done");
  run_script(PodBuilder{
      "db",
      {"sh", "-c",
       "trap 'head -c 30M /dev/zero; touch " + done + "; exit' TERM; " + "while :; do echo waiting; sleep 0.1; done"}}
                 .grace(4s));
  const Process client{command("exec kubectl attach -q db")};
  await_text(client, "waiting");
  client.signal(SIGSTOP);

  kubectl("delete pod db");

  // Had it been held for the 5 s that a running container is, it would have been killed first.
  EXPECT_TRUE(path_exists(done));
}

TEST_P(AttachToEither, CopiesLargeBinaryFilesBothWays) {
  run_script(PodBuilder{"box", {"sleep", "1000"}}
                 .with("image", to_text(json::value(image())))
                 .with("volumeMounts", "[{name: files, mountPath: /run/files}]")
                 .spec("volumes", "[{name: files, emptyDir: {}}]"));
  ASSERT_EQ(run(command("mkdir -p out/deep; head -c 64M /dev/urandom >out/big; : >out/deep/'an empty one'")).code, 0);

  kubectl("cp out box:/run/files/copy");
  kubectl("cp box:/run/files/copy back");

  EXPECT_EQ(kubectl("exec box -- sh -c 'md5sum </run/files/copy/big'"), run(command("md5sum <out/big")).out);
  EXPECT_THAT(run(command("diff -r out back")), FieldsAre(0, "", ""));
  EXPECT_THAT(attempt("cp out/big box:/no/such/folder/big"), FieldsAre(Ne(0), _, HasSubstr("No such file")));
}

}  // namespace
}  // namespace podkeeper::testing
