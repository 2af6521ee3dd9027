// Who else on the machine can read a token or a Secret.
#include <sys/stat.h>

#include "api/node/join_token.h"
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Secrets : public NodeTest {
 protected:
  // Nothing listens there, in the test's own network.
  const std::string token = api::JoinToken{{"127.0.0.1", 1}, std::string(32, 'p'), std::string(40, 's')}.text();
};

TEST_F(Secrets, AMissingSpaceShowsNoValueInTheLogOrInAnyCommand) {
  node->start_agent();
  node->kill_agent();
  write_text(node->path("config.yaml"), "join:" + token + "\n");
  write_text(node->manifests() / "key.yaml",
             "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password:hunter2}}");
  node->start_agent();

  std::string shown = node->agent_log();
  for (const Argv& words :
       {Argv{"get", "pods"}, Argv{"doctor"}, Argv{"validate", node->manifests()}, Argv{"agent", token}}) {
    const Finished finished = node->cli(words);
    shown += finished.out + finished.err;
  }
  EXPECT_THAT(shown, AllOf(HasSubstr("config.yaml:1: error"), HasSubstr("key.yaml:1: error"),
                           Not(::testing::ContainsRegex("hunter2|cHBw|c3Nz"))));
}

TEST_F(Secrets, AJoinTokenLeavesTheCommandLine) {
  for (const Argv& flag : {Argv{"--join", token}, Argv{"--join=" + token}}) {
    Argv words{"agent", "--manifests", node->manifests()};
    words.insert(words.end(), flag.begin(), flag.end());
    node->launch(node->command(words));
    await("the token to be used", [&] { return node->agent().err().find("127.0.0.1:1") != std::string::npos; });
    EXPECT_THAT(must(read_file("/proc/" + std::to_string(node->agent().pid()) + "/cmdline")),
                AllOf(HasSubstr("--join"), Not(HasSubstr("c3Nz"))));
    node->kill_agent();
  }
}

TEST_F(Secrets, TheLogAndDoctorNameEachOneThatOthersCanRead) {
  node = std::make_unique<RealNode>("/run");
  ASSERT_EQ(::chmod(node->path("").c_str(), 0755), 0);
  node->configure("join: " + token);
  write_text(node->manifests() / "key.yaml", secret("key", "{a: b}"));
  write_text(node->manifests() / "plain.yaml", config_map("plain", "{a: b}"));
  node->start_agent();

  const std::string exposed = " holds a secret, and is readable by other users";
  for (const std::string& text : {node->agent_log(), node->cli({"doctor"}).out})
    EXPECT_THAT(
        text, AllOf(HasSubstr("config.yaml" + exposed), HasSubstr("key.yaml" + exposed), Not(HasSubstr("plain.yaml"))));
  shell("chmod 600 " + node->path("config.yaml").native() + "; chmod 700 " + node->manifests().native());
  EXPECT_THAT(node->cli({"doctor"}).out, Not(HasSubstr(exposed)));
}

TEST_F(Secrets, TheSettingsAndTheManifestDirectoryAreInstalledClosed) {
  const std::string prefix = node->path("prefix");
  const std::string install = "cmake -DCMAKE_INSTALL_PREFIX=" + prefix + " -P " + build_dir().native() +
                              "/systemd/install_host_files.cmake >/dev/null; cd " + prefix +
                              "/etc/podkeeper; stat -c %a config.yaml manifests";
  EXPECT_EQ(shell(install), "600\n700\n");
  EXPECT_EQ(shell("chmod -R go+rX " + prefix + "; " + install), "640\n750\n");
}

}  // namespace
}  // namespace podkeeper::testing
