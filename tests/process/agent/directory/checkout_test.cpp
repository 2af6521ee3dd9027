// A link to a checkout as the manifest directory, switched as git-sync and deploy scripts do it.
#include <random>

#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Checkout : public NodeTest {
 protected:
  void start(const std::string& inner, const std::string& settings) {
    node->configure("recursiveManifests: true\n" + settings);
    node->launch(node->command({"agent", "--manifests", node->path("current") / inner}));
  }
  void put(int checkout, const std::string& name, const std::string& yaml) const {
    const Path path = node->path("r" + std::to_string(checkout)) / name;
    must(make_directories(path.parent_path()));
    write_text(path, yaml);
  }
  // The old checkout is deleted at once.
  void switch_to(int checkout) const {
    std::filesystem::create_symlink("r" + std::to_string(checkout), node->path("next"));
    std::filesystem::rename(node->path("next"), node->path("current"));
    must(remove_tree(node->path("r" + std::to_string(checkout - 1))));
  }
  // It writes down its own version and its ConfigMap's as it starts.
  std::string paired_pod(int version) const {
    return PodBuilder{"pair", sh("echo " + std::to_string(version) + " $VERSION >>" + node->path("pairs").native() +
                                 "; exec sleep 1000")}
        .with("envFrom", "[{configMapRef: {name: version}}]")
        .yaml();
  }
  void await_pair(int version) const {
    const std::string last = std::to_string(version) + "\n";
    await("version " + last, [&] { return read_file(node->path("pairs")).value_or("").ends_with(last); });
  }
};

// With no removal delay, an object that seemed to be missing for a moment would go.
TEST_F(Checkout, ObjectsMoveAmongFilesAndFoldersAndOnlyTheEditedPodRestarts) {
  std::mt19937 random{7};
  std::string pairs;
  for (int version = 0; version < 12; ++version) {
    std::map<std::string, std::string> files;
    for (const std::string& object :
         {paired_pod(version), config_map("version", "{VERSION: '" + std::to_string(version) + "'}"),
          node->pod("db").yaml(), node->pod("web").yaml()}) {
      const std::array names{"a.yaml", "z.yaml", "apps/m.yaml", "apps/deep/n.yaml", "more/o.yaml"};
      files[names.at(random() % names.size())] += object + "\n---\n";
    }
    for (const auto& [name, yaml] : files) put(version, "deploy/" + name, yaml);
    switch_to(version);
    if (version == 0) start("deploy", "");
    await_pair(version);
    pairs += std::to_string(version) + " " + std::to_string(version) + "\n";
  }
  EXPECT_EQ(must(read_file(node->path("pairs"))), pairs);
  EXPECT_THAT(node->journal().events(), ::testing::UnorderedElementsAre("db start", "web start"));
  EXPECT_THAT(node->agent_log(), Not(::testing::ContainsRegex("already defined|no longer declares|no pod is removed")));
}

TEST_F(Checkout, SwitchesThatComeWhileFilesAreReadMixNothingAndWaitForNoDelay) {
  constexpr int kLast = 30;
  for (int version = 0; version <= kLast; ++version) {
    // The pod is edited as it moves between two files that both stay.
    const std::string number = std::to_string(version);
    for (const auto& [name, parity] : {std::pair{"a", 0}, std::pair{"b", 1}})
      put(version, name + std::string{".yaml"},
          config_map(name, "{}") + "\n---\n" + (version % 2 == parity ? paired_pod(version) : ""));
    for (int filler = 0; filler < 20; ++filler) {
      const std::string name = "filler" + std::to_string(filler);
      put(version, "sub/" + name + ".yaml", config_map(name, "{a: '" + number + "'}"));
    }
    put(version, "z.yaml", config_map("version", "{VERSION: '" + number + "'}"));
  }
  switch_to(0);
  start("", "manifestRemovalDelay: 1h");
  await_pair(0);
  for (int version = 1; version <= kLast; ++version) {
    switch_to(version);
    if (version % 5 == 0) await_pair(version);
  }
  EXPECT_EQ(shell("awk '$1 != $2' " + node->path("pairs").native()), "");
  EXPECT_THAT(node->agent_log(), Not(::testing::ContainsRegex("already defined|no longer declares|no pod is removed")));
}

TEST_F(Checkout, GetAndDoctorNameTheFoldersWhoseManifestsAreNotRead) {
  put(0, "apps/deep/web.yaml", node->pod("web").yaml());
  put(0, "docs/package.json", "{}");
  put(0, ".git/old.yaml", node->pod("old").yaml());
  switch_to(0);
  node->launch(node->command({"agent", "--manifests", node->path("current")}));
  const std::string note = "has manifests that are not read, in subfolders: apps";
  EXPECT_THAT(node->cli({"get", "pods"}).err, HasSubstr(note + ". Set `recursiveManifests: true`"));
  EXPECT_THAT(node->cli({"get", "pod", "web"}).err, HasSubstr(note));
  EXPECT_THAT(node->cli({"doctor"}).out, HasSubstr(note + "\n"));

  node->kill_agent();
  start("", "");
  node->await_status("web", "Running");
  EXPECT_EQ(node->cli({"get", "pods"}).err, "");
  std::filesystem::create_directory_symlink("apps", node->path("r0/linked"));
  EXPECT_THAT(node->cli({"get", "pods"}).err, HasSubstr("in links to folders: linked."));
}

}  // namespace
}  // namespace podkeeper::testing
