#include "manifests/yaml/yaml_reader.h"
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

using Cli = NodeTest;

TEST_F(Cli, GetSelectsAndFormats) {
  node->start_agent();
  node->run_pod(node->pod("web").metadata("labels", "{app: web, 'on': 'yes'}"));
  node->run_pod(node->pod("db"));
  node->write(node->pod("other").metadata("namespace", "team"));
  node->await_output({"get", "pods", "-n", "team"}, "Running");

  EXPECT_THAT(
      node->output({"get", "pods"}),
      ::testing::MatchesRegex("NAME +READY +STATUS +RESTARTS +AGE\ndb-node +1/1 +Running +0 +[0-9]+s\nweb-node .*\n"));
  EXPECT_EQ(node->output({"get", "po", "-A", "-l", "app!=web", "-o", "name"}), "pod/db-node\npod/other-node\n");
  EXPECT_EQ(JsonView{node->document({"get", "pods"})}["items"].items().size(), 2);
  manifests::Diagnostics diagnostics;
  EXPECT_EQ(manifests::read_yaml(node->output({"get", "pod/web", "-o", "yaml"}), diagnostics).at(0).value,
            node->document({"get", "pod", "web"}));
  EXPECT_THAT(node->cli({"get", "pod", "wbe"}).err, HasSubstr("not found; did you mean \"web\"?"));
  EXPECT_THAT(node->cli({"logs", "other"}).err, HasSubstr("try -n team"));
  write_text(node->manifests() / "typo.yaml", "[");
  node->await_output({"get", "pods"}, "typo.yaml");
  EXPECT_THAT(node->cli({"logs", "typo"}).err, HasSubstr("typo.yaml:1: error"));
}

TEST_F(Cli, WatchPrintsEachChange) {
  node->start_agent();
  node->run_pod(node->pod("web"));
  const Process watcher{node->command({"get", "pods", "-w"})};
  await("the first listing", [&] { return !watcher.out().empty(); });
  node->remove("web");
  await("the removal", [&] { return watcher.out().find("Removed") != std::string::npos; });
  EXPECT_THAT(watcher.out(), ::testing::ContainsRegex("Running.*Terminating.*Removed"));
}

TEST_F(Cli, ATerminalGetsOurColoursButNoEscapeOfAUsers) {
  node->start_agent();
  node->run_pod(PodBuilder{"evil", sh("printf 'a\\033]0;title\\007b\\n'; sleep 1000")}.metadata(
      "annotations", R"({note: "x\e[2Jy"})"));
  write_text(node->manifests() / "bad\033[2J.yaml", "[");
  node->await_output({"logs", "evil"}, "a\033]0;title\007b");
  node->await_output({"get", "pods"}, "bad\\x1b[2J.yaml");
  const auto on_terminal = [&](const Argv& words) {
    return run({"script", "-qec", join(node->command(words), " "), "/dev/null"}).out;
  };

  EXPECT_THAT(on_terminal({"get", "pods"}), AllOf(HasSubstr("\033[32mRunning"), Not(HasSubstr("\033[2J"))));
  EXPECT_THAT(on_terminal({"describe", "pod", "evil"}), HasSubstr("x\\x1b[2Jy"));
  EXPECT_THAT(on_terminal({"logs", "evil"}), HasSubstr("a\\x1b]0;title\\x07b"));
  EXPECT_THAT(node->output({"describe", "pod", "evil"}) + node->agent_log(), Not(HasSubstr("\033")));
}

TEST_F(Cli, ValidateNeedsNoDaemon) {
  node->write(node->pod("good").spec("schedulerName", "other"));
  const Finished good = node->cli({"validate", node->manifests()});
  EXPECT_EQ(good.code, 0);
  EXPECT_THAT(good.err, HasSubstr("warning: spec.schedulerName: is not supported"));

  write_text(node->manifests() / "twin.yaml", node->pod("good").yaml());
  EXPECT_THAT(node->cli({"validate", node->manifests()}).err,
              ::testing::ContainsRegex("twin.yaml:1: error: .* already defined in .*good.yaml:1"));
  EXPECT_EQ(node->cli({"validate", node->manifests() / "good.yaml", "/no/such.yaml"}).code, 1);
  EXPECT_EQ(node->cli({"validate", source_dir() / "manifests/examples/demo"}).err, "");
}

TEST_F(Cli, MistakesSayWhatToDoNext) {
  EXPECT_THAT(node->cli({"get", "pods"}).err, HasSubstr("`podkeeper run DIR` or `podkeeper agent`"));
  EXPECT_THAT(node->cli({"shutdown", "report"}).err, HasSubstr("no shutdown has been recorded"));
  EXPECT_THAT(node->cli({"descibe"}).err, HasSubstr("did you mean \"describe\"?"));
  EXPECT_THAT(node->cli({"run", "/no/such"}).err, HasSubstr("takes a directory"));
  EXPECT_EQ(node->cli({"shutdown"}).code, 2);
  EXPECT_THAT(node->cli({"image", "pull"}).err, HasSubstr("Run podkeeper image pull --help"));
  EXPECT_THAT(node->cli({"rollout"}).err, HasSubstr("kubectl has it"));
  EXPECT_THAT(node->cli({"describe", "hello"}).err, HasSubstr("the type comes first"));
  node->configure("maxPods: many");
  const Finished first_start = node->cli({"agent", "--manifests", node->manifests()});
  EXPECT_EQ(first_start.code, 1);
  EXPECT_THAT(first_start.err, HasSubstr("config.yaml:1: error: maxPods: must be a whole number"));
}

TEST_F(Cli, HelpShowsWhatEachCommandTakesAndAnExample) {
  for (const std::string_view command :
       split("run,agent,coordinator,get,describe,logs,exec,apply,delete,scale,token,kubeconfig,backup,restore,validate,"
             "doctor,image pull,image import,image list,image remove,shutdown plan,shutdown start,shutdown cancel,"
             "shutdown report",
             ',')) {
    const std::string line = "podkeeper " + std::string{command};
    EXPECT_THAT(shell(build_dir().native() + "/bin/" + line + " --help"),
                AllOf(HasSubstr("Example:\n  " + line), Not(::testing::ContainsRegex("TEXT|REQUIRED|:\\{|x\\)"))));
  }
  EXPECT_THAT(node->output({"exec", "--help"}), HasSubstr("[OPTIONS] POD -- COMMAND...\n"));
  EXPECT_THAT(node->output({"get", "--help"}), HasSubstr("--output wide|json|yaml|name"));
}

TEST_F(Cli, RunWithBadSettingsSaysOnlyThatThoughItHasRunBefore) {
  node->start_agent();
  node->kill_agent();
  node->configure("maxPods: many");
  const Finished refused = node->cli({"run", node->manifests()});
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err, AllOf(HasSubstr("the settings are not valid"), Not(HasSubstr("carrying on"))));
}

TEST_F(Cli, DoctorFailsUntilAllIsWell) {
  EXPECT_EQ(node->cli({"doctor"}).code, 1);
  node->start_agent();
  EXPECT_THAT(node->output({"doctor"}), HasSubstr("Run `podkeeper shutdown start` before you power off"));
  shell("chmod o+w " + node->manifests().native());
  const Finished exposed = node->cli({"doctor"});
  EXPECT_EQ(exposed.code, 1);
  EXPECT_THAT(exposed.out, HasSubstr("chmod o-w"));
}

TEST_F(Cli, AnInstallUnderAnyPrefixWorks) {
  const std::string prefix = node->path("prefix");
  shell("cmake -DCMAKE_INSTALL_PREFIX=" + prefix + " -P " + build_dir().native() + "/cmake_install.cmake");
  Argv agent = node->command({"agent", "--manifests", node->manifests()});
  agent.front() = prefix + "/bin/podkeeper";
  node->launch(agent);
  node->run_pod(node->pod("web"));

  EXPECT_THAT(must(read_file(prefix + "/lib/systemd/system/podkeeper.service")),
              HasSubstr("ExecStart=" + agent.front()));
  const auto complete = [&](const std::string& line) {
    return shell(". " + prefix + "/share/bash-completion/completions/podkeeper; COMP_WORDS=(" + agent.front() + " " +
                 line + "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _podkeeper; echo ${COMPREPLY[*]}");
  };
  EXPECT_EQ(complete("shutdown re"), "report\n");
  EXPECT_EQ(complete("logs --pr"), "--previous\n");
  EXPECT_EQ(complete("--state-dir " + node->state().native() + " logs w"), "web-node\n");
}

}  // namespace
}  // namespace podkeeper::testing
