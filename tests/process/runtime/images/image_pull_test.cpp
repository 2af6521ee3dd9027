// How images come and go, with the real skopeo, umoci and docker-registry.
#include <fcntl.h>

#include <fmt/core.h>

#include "tests/process/image_fixture.h"

namespace podkeeper::testing {
namespace {

using ::testing::ContainsRegex;

class ImagePull : public ImageTest {
 protected:
  // A pull gets as far as this layer and waits, for as long as the result is kept: the registry cannot open a file
  // that is leased.
  UniqueFd block_the_layer() const {
    std::signal(SIGIO, SIG_IGN);
    UniqueFd blob = must(open_file(registry->largest_blob(), O_RDWR));
    EXPECT_EQ(::fcntl(blob.get(), F_SETLEASE, F_WRLCK), 0);
    return blob;
  }
  void await_mid_pull() const {
    await("a download",
          [&] { return !shell("ls -d " + node->state().native() + "/images/drafts/*/layout || true").empty(); });
  }
  void await_empty_store() const {
    await("the store to be empty", [&] { return stored().empty(); });
  }
  std::string failure_to_pull(const std::string& image) const {
    const Finished finished = node->cli({"image", "pull", image});
    EXPECT_EQ(finished.code, 1);
    EXPECT_EQ(stored(), "");
    return finished.err;
  }
  void restart_on_a_disk_of(const std::string& size, const std::string& settings = "") const {
    node->kill_agent();
    shell("mount -t tmpfs -o mode=700,size=" + size + " tmpfs " + node->state().native());
    node->configure(kSettings + settings);
    node->start_agent();
  }
  void TearDown() override {
    ImageTest::TearDown();
    if (node) run({"umount", "--lazy", node->state()});
  }
};

TEST_F(ImagePull, ManyPodsShareOnePullAndOneCopy) {
  const std::string image = publish("1");
  std::string pods;
  for (const char* name : {"a", "b", "c", "d"}) pods += pod_of(image, name).yaml() + "\n---\n";
  declare("pods", pods);
  for (const char* name : {"a", "b", "c", "d"}) node->await_status(name, "Running");
  node->run_pod(pod_of(registry->address() + "/app@" + registry->digest_of(image), "pinned"));
  // Its configuration, and its layer.
  EXPECT_EQ(registry->count_requests("GET /v2/app/blobs/"), 2);

  node->run_pod(pod_of(registry->push(layout->source("1"), "other:9"), "twin"));
  EXPECT_EQ(words(stored()).size(), 1);
}

TEST_F(ImagePull, ThePolicyAndTheTagSayWhenTheRegistryIsAsked) {
  const auto tag_in = [&](const PodBuilder& pod) {
    node->run_pod(pod);
    return inside(pod.name(), "cat /tag");
  };
  const std::string fixed = publish("1");
  const std::string latest = registry->push(layout->source("1"), "app");
  const std::string pinned = latest + "@" + registry->digest_of(latest);
  node->write(pod_of(fixed, "never").with("imagePullPolicy", "Never"));
  node->await_status("never", "ErrImageNeverPull");
  node->output({"image", "pull", fixed, latest});
  await("the pod to be told", [&] { return node->status("never") == "Running"; }, 5s);
  layout->build("2");
  for (const char* name : {"app:1", "app"}) registry->push(layout->source("2"), name);

  EXPECT_EQ(tag_in(pod_of(fixed, "a")), "1\n");
  EXPECT_EQ(tag_in(pod_of(latest, "b").with("imagePullPolicy", "IfNotPresent")), "1\n");
  EXPECT_EQ(tag_in(pod_of(latest, "c")), "2\n");
  EXPECT_EQ(tag_in(pod_of(fixed, "d").with("imagePullPolicy", "Always")), "2\n");
  registry.reset();
  EXPECT_EQ(tag_in(pod_of(pinned, "e")), "1\n");
  node->write(pod_of(latest, "f"));
  await_described("f", "connection refused; imagePullPolicy: IfNotPresent would use the copy that is here");
}

TEST_F(ImagePull, AnIndexGivesThisMachinesImageInEveryUsualFormat) {
  layout->build("foreign", "--architecture s390x");
  layout->build("native");
  layout->build_index("both", {"foreign", "native"});
  layout->build("zstd", "", "echo compressed otherwise >note");

  EXPECT_THAT(failure_to_pull(registry->push(layout->source("foreign"), "foreign")),
              HasSubstr("it is for \"linux/s390x\""));
  node->run_pod(pod_of(registry->push(layout->source("both"), "oci:1"), "oci"));
  node->run_pod(pod_of(registry->push(layout->source("both"), "docker:1", "--format v2s2"), "docker"));
  node->run_pod(pod_of(registry->push(layout->source("zstd"), "zstd:1", "--dest-compress-format zstd"), "zstd"));

  EXPECT_EQ(inside("oci", "cat /tag") + inside("docker", "cat /tag") + inside("zstd", "cat /tag"),
            "native\nnative\nzstd\n");
}

TEST_F(ImagePull, APasswordComesFromASecretAndTheRegistrysRefusalIsShown) {
  const Registry guarded{5001, "me:pass:word"};
  layout->build("1");
  const std::string image = guarded.push(layout->source("1"), "private:1");
  node->write(pod_of(image).spec("imagePullSecrets", "[{name: login}]"));
  await_described("app", "authentication required; of its imagePullSecrets, secret \"login\" not found");

  declare("login", pull_secret(guarded.address(), "me:wrong"));
  await("another try", [&] { return node->field("app", "status").find("not found") == std::string::npos; });
  node->await_status("app", "ErrImagePull");
  EXPECT_THAT(node->output({"describe", "pod", "app"}), HasSubstr("Back-off 10s pulling image"));

  declare("login", pull_secret("https://" + guarded.address() + "/v2/", "me:pass:word"));
  await("the pod, without a back-off", [&] { return node->status("app") == "Running"; }, 8s);
}

TEST_F(ImagePull, ARegistryWithoutTlsHasToBeListed) {
  const std::string image = publish("1");
  node->configure("");
  EXPECT_THAT(failure_to_pull(image), HasSubstr("add 127.0.0.1:5000 to the setting insecureRegistries"));
}

TEST_F(ImagePull, WhatIsWrongInTheRegistryIsNamedAndLeavesNothing) {
  const std::string image = publish("1");
  EXPECT_THAT(failure_to_pull(registry->address() + "/app:2"), HasSubstr(":2\": reading manifest 2 in"));
  EXPECT_THAT(failure_to_pull(image + "@sha256:" + std::string(64, 'a')), HasSubstr("manifest unknown"));

  const std::string blob = registry->largest_blob();
  shell(fmt::format("cp {0} {0}.whole; truncate -s 100000 {0}", blob));
  EXPECT_THAT(failure_to_pull(image), ContainsRegex("blob.*[Dd]igest did not match|size mismatch"));
  shell(fmt::format("cp {0}.whole {0}; printf xxxx | dd of={0} bs=1 seek=5000 conv=notrunc", blob));
  EXPECT_THAT(failure_to_pull(image), ContainsRegex("[Dd]igest did not match"));

  const std::string digest = registry->digest_of(image).substr(7);
  const Path blobs = Path{blob}.parent_path().parent_path().parent_path();
  shell(fmt::format("cp {0}.whole {0}; echo >>{1}/data", blob, (blobs / digest.substr(0, 2) / digest).native()));
  EXPECT_THAT(failure_to_pull(image + "@sha256:" + digest), HasSubstr("has sent a manifest whose digest is"));
}

TEST_F(ImagePull, AFullDiskIsNamedAndLeavesNothing) {
  const std::string downloaded = publish("1", "", "head -c 9M /dev/urandom >big");
  const std::string unpacked = publish("2", "", "yes | head -c 9M >big");
  restart_on_a_disk_of("8M");

  for (const std::string& image : {downloaded, unpacked})
    EXPECT_THAT(failure_to_pull(image), HasSubstr("no space left on device"));
  node->write(pod_of(unpacked));
  await_described("app", "no space left on device");
  EXPECT_EQ(stored(), "");
}

TEST_F(ImagePull, APodsPullDoesNotTakeWhatWouldGetOthersEvicted) {
  const std::string image = publish("1", "", "yes | head -c 9M >big");
  restart_on_a_disk_of("40M", "evictionHard: {nodefs.available: 32Mi}\n");
  node->write(pod_of(image));
  await_described("app", "it would leave less than 32Mi of the disk free");
  EXPECT_EQ(stored(), "");
}

TEST_F(ImagePull, AKillInMidPullLeavesNothing) {
  const std::string image = publish("1");
  UniqueFd block = block_the_layer();
  for (const int signal : {SIGINT, SIGKILL}) {
    Process puller{node->command({"image", "pull", image})};
    await_mid_pull();
    puller.signal(signal);
    puller.wait();
    EXPECT_EQ(puller.err().ends_with("it was interrupted\n") && stored().empty(), signal == SIGINT);
    await_empty_store();
  }

  node->write(pod_of(image));
  await_mid_pull();
  node->kill_agent();
  block.reset();
  node->start_agent();
  node->await_status("app", "Running");
  EXPECT_EQ(words(stored()).size(), 1);
}

TEST_F(ImagePull, APullThatHangsHoldsUpNoOtherPodAndNoShutdownAndEndsWithItsPod) {
  const std::string stuck = publish("1", "", "head -c 1M /dev/urandom >big");
  const std::string other = publish("2");
  const UniqueFd block = block_the_layer();
  node->write(pod_of(stuck, "stuck"));
  await_mid_pull();
  node->remove("stuck");
  await_empty_store();

  node->write(pod_of(stuck, "stuck"));
  await_mid_pull();
  node->run_pod(node->pod("host"));
  node->run_pod(pod_of(other, "other"));
  EXPECT_EQ(node->status("stuck"), "ContainerCreating");
  EXPECT_THAT(node->output({"shutdown", "start"}), HasSubstr("2 pods stopped"));
  await("the pull to be given up", [&] { return words(stored()).size() == 1; });
}

TEST_F(ImagePull, WithoutTheToolsAPodWaitsAndSaysWhatToInstall) {
  const std::string image = publish("1");
  shell("for tool in crun umoci; do mount --bind /dev/null /usr/bin/$tool; done");
  node->write(pod_of(image));
  await_described("app", "install crun and umoci");
  EXPECT_THAT(node->cli({"doctor"}).out, HasSubstr("install crun and umoci"));

  shell("umount --lazy /usr/bin/crun /usr/bin/umoci");
  node->await_status("app", "Running");
}

TEST_F(ImagePull, ArchivesAreImportedListedAndRemoved) {
  layout->build("1");
  layout->build("2");
  const std::string podkeeper = join(node->command({"image"}), " ");
  shell(fmt::format(R"(cd {}; skopeo copy -q --additional-tag tool:also {} docker-archive:saved.tar:tool:1
    skopeo copy -q {} oci-archive:oci.tar:2; gzip saved.tar; head -c 300000 oci.tar >cut.tar; mv oci.tar 'a:b c.tar')",
                    node->path("").native(), layout->source("1"), layout->source("2")));
  node->write(pod_of("tool:1").with("imagePullPolicy", "Never"));

  EXPECT_THAT(node->cli({"image", "import", node->path("cut.tar"), "--name", "x"}).err,
              HasSubstr("not a whole archive"));
  EXPECT_THAT(node->cli({"image", "import", node->path("a:b c.tar")}).err, HasSubstr("give one with --name"));
  EXPECT_EQ(stored(), "");
  EXPECT_THAT(shell("cat " + node->path("saved.tar.gz").native() + " | " + podkeeper + " import -"),
              HasSubstr("Imported tool:1"));
  node->output({"image", "import", node->path("saved.tar.gz")});
  EXPECT_TRUE(path_exists(node->path("saved.tar.gz")));
  node->output({"image", "import", node->path("a:b c.tar"), "--name", "example.org/two"});
  node->await_status("app", "Running");

  EXPECT_THAT(
      node->output({"image", "list"}),
      ContainsRegex(
          "\nexample.org/two:latest +[0-9a-f]{12} +[0-9.]+Mi +[0-9]+s ago\ntool:1 .* now\ntool:also .* now\n$"));
  node->output({"image", "remove", "tool:also", "example.org/two"});
  const std::string id = at_path(node->document({"image", "list"}), "images.0.id").string();
  EXPECT_THAT(node->cli({"image", "remove", "tool:1"}).err, HasSubstr("the pod app needs it"));
  EXPECT_THAT(node->cli({"image", "remove", id}).err, HasSubstr("a container runs on it"));
  EXPECT_THAT(node->cli({"image", "remove", "tool:also"}).err, HasSubstr("no such image"));
  node->remove("app");
  await_nothing_left();
  node->output({"image", "remove", id});
  EXPECT_EQ(stored(), "");
}

TEST_F(ImagePull, AnImageThatACrashingPodNeedsIsRemovedOnlyByItsId) {
  const std::string image = publish("1");
  node->write(pod_of(image).with("command", "[sh, -c, 'exit 1']"));
  node->await_status("app", "CrashLoopBackOff");
  const std::string id = at_path(node->document({"image", "list"}), "images.0.id").string();

  EXPECT_THAT(node->cli({"image", "remove", image}), ::testing::FieldsAre(1, "", HasSubstr("the pod app needs it")));

  EXPECT_NE(stored(), "");
  await("a pause between two runs", [&] { return node->cli({"image", "remove", id}).code == 0; });
}

TEST_F(ImagePull, EachImageOfAnOciArchiveGetsItsOwnNameThoughTheyShareALabel) {
  layout->build("a");
  layout->build("b");
  const Path folder = split(layout->source("a"), ':').at(1);
  json::value index = must(parse_json(must(read_file(folder / "index.json"))));
  for (json::value& image : array_at(index.as_object(), "manifests")) {
    json::object& annotations = object_at(image, "annotations");
    const json::value tag = std::exchange(annotations["org.opencontainers.image.ref.name"], "1");
    annotations["io.containerd.image.name"] = JsonView{tag}.string() + ":1";
  }
  write_text(folder / "index.json", to_text(index));
  shell("tar -C " + folder.native() + " -cf " + node->path("both.tar").native() + " .");
  node->output({"image", "import", node->path("both.tar")});

  for (const std::string name : {"a", "b"}) {
    node->run_pod(pod_of(name + ":1", name).with("imagePullPolicy", "Never"));
    EXPECT_EQ(inside(name, "cat /tag"), name + "\n");
  }
}

TEST_F(ImagePull, AShortDiskCostsTheImagesThatWereUsedLongestAgoAndNoPod) {
  const std::string used = publish("1");
  const std::string awaited = publish("4");
  const std::string old = publish("2");
  const std::string recent = publish("3");
  restart_on_a_disk_of("40M", "evictionHard: {nodefs.available: 10Mi}\nimageMinimumGCAge: 0s\n");
  node->run_pod(pod_of(used));
  node->write(pod_of(awaited, "waiting").priority_class("missing"));
  node->output({"image", "pull", awaited, old, recent});

  shell("cd " + node->state().native() + "; fallocate -l $(($(stat -fc '%a * %S' .) - (9 << 20))) filler");
  await("the collection", [&] { return node->agent_log().find("unused images were removed") != std::string::npos; });

  EXPECT_THAT(node->output({"image", "list"}),
              AllOf(HasSubstr(used), HasSubstr(awaited), Not(HasSubstr(old)), HasSubstr(recent)));
  EXPECT_EQ(node->status("app"), "Running");
}

}  // namespace
}  // namespace podkeeper::testing
