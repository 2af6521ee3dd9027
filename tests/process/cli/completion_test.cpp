// zsh's completion, typed into a real zsh on a terminal.
#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

// Each argument is typed and followed by a tab. Ctrl-T then adds the line, as it stands, to the file "lines".
constexpr const char* kTypist = R"(
cd $1; shift
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D; bindkey -e
  note() { print -r -- $BUFFER >>lines; BUFFER=; print "NOTED"$?; }; zle -N note; bindkey "^T" note; PS1="READY$? "'
zpty -r shell screen '*READY0*'
for line; do
  zpty -wn shell "$line"$'\t\C-T'
  zpty -r shell screen '*NOTED0*'
done
zpty -d shell
cat lines)";

using ZshCompletion = RunningNodeTest;

TEST_F(ZshCompletion, KnowsCommandsFlagsValuesAndPods) {
  node->run_pod(node->pod("web"));
  const TempDir folder;
  std::filesystem::copy_file(source_dir() / "cli/completion.zsh", folder / "_podkeeper");
  std::filesystem::create_symlink(node->state(), folder / "state");
  write_text(folder / "site.yaml", "");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"desc", "describe "},
      {"hold", "hold"},  // A hidden command.
      {"shutdown re", "shutdown report "},
      {"volume sn", "volume snapshots "},
      {"logs --pr", "logs --previous "},
      {"delete --casc", "delete --cascade "},
      {"delete --cascade or", "delete --cascade orphan "},
      {"get pods -o w", "get pods -o wide "},
      {"get -n default sta", "get -n default statefulsets "},
      {"apply -f si", "apply -f site.yaml "},
      {"--state-dir state logs -f w", "--state-dir state logs -f web-node "},
      {"describe pod --state-dir state w", "describe pod --state-dir state web-node "}};
  Argv argv{"zsh", "-fc", kTypist, "typist", folder.path()};
  std::string expected;
  for (const auto& [typed, completed] : cases) {
    argv.push_back("podkeeper " + typed);
    expected += "podkeeper " + completed + "\n";
  }

  const Finished typist = run(argv, {"TERM=xterm", "PATH=" + (build_dir() / "bin").native() + ":/usr/bin:/bin"});

  EXPECT_EQ(typist.out, expected) << typist.err;
}

}  // namespace
}  // namespace podkeeper::testing
