// What the node does with the images that it has, when it cannot get them again.
#include "tests/process/image_fixture.h"

namespace podkeeper::testing {
namespace {

using ImageOutage = ImageTest;

TEST_F(ImageOutage, AContainerRestartsFromTheCopyThatItRanWhileTheRegistryIsDownOrRefuses) {
  const std::string latest = publish("latest");
  node->run_pod(pod_of(latest));
  // The name now stands for another image, which the pod has never run.
  layout->build("2");
  node->output({"image", "pull", registry->push(layout->source("2"), "app:latest")});
  registry.reset();
  const auto expect_restart = [&](const std::string& count, const std::string& cause) {
    node->cli({"exec", "app", "--", "kill", "-USR2", "1"});
    node->await_field("app", "status.containerStatuses.0.restartCount", count);
    node->await_status("app", "Running");
    EXPECT_EQ(inside("app", "cat /tag"), "latest\n");
    EXPECT_THAT(node->output({"describe", "pod", "app"}), ::testing::ContainsRegex("PullSkipped[^\n]*" + cause));
  };

  expect_restart("1", "connection refused");

  run_nginx("listen 127.0.0.1:5000; location = /v2/ { return 200; } location / { return 429; }");
  expect_restart("2", "(429|oo many requests|toomanyrequests)");
}

TEST_F(ImageOutage, EverySetsPodComesBackFromTheSameCopyAfterAnOrderlyShutdown) {
  // More than the removed pods that a node lists.
  constexpr int kSets = 12;
  node->kill_agent();
  const std::string image = publish("latest");
  for (int number = 0; number < kSets; ++number) {
    const std::string name = "db" + std::to_string(number);
    write_text(node->manifests() / (name + ".yaml"), pod_of(image, name).in_set("StatefulSet", 1));
  }
  const auto run_all = [&] {
    node->start_foreground(node->manifests());
    for (int number = 0; number < kSets; ++number) node->await_status("db" + std::to_string(number) + "-0", "Running");
  };
  run_all();
  node->agent().signal(SIGINT);
  node->agent().wait();
  registry.reset();

  run_all();

  await_described("db0-0", "PullSkipped");
}

TEST_F(ImageOutage, AShortDiskAtTheBootCostsNoImageThatASetIsAboutToNeed) {
  node->kill_agent();
  const std::string needed = publish("1");
  write_text(node->manifests() / "db.yaml", pod_of(needed, "db").in_set("StatefulSet", 1));
  node->start_foreground(node->manifests());
  node->await_status("db-0", "Running");
  node->output({"image", "pull", publish("unused")});
  node->agent().signal(SIGINT);
  node->agent().wait();
  node->configure("evictionHard: {nodefs.available: 99.99%}\nimageMinimumGCAge: 0s\n");

  node->start_agent();

  await("the collection", [&] { return node->agent_log().find("unused images were removed") != std::string::npos; });
  EXPECT_THAT(node->output({"image", "list"}), AllOf(HasSubstr(needed), Not(HasSubstr("unused"))));
}

TEST_F(ImageOutage, AShortDiskCostsNoImportedImage) {
  node->kill_agent();
  shell("mount -t tmpfs -o mode=700,size=40M tmpfs " + node->state().native());
  layout->build("own");
  shell("skopeo copy -q " + layout->source("own") + " oci-archive:" + node->path("own.tar").native());
  node->output({"image", "import", node->path("own.tar"), "--name", "own:1"});
  const std::string pulled = publish("1");
  node->output({"image", "pull", pulled});
  node->configure("evictionHard: {nodefs.available: 39Mi}\nimageMinimumGCAge: 0s\n");

  node->start_agent();

  await("the collection", [&] { return node->agent_log().find("unused images were removed") != std::string::npos; });
  EXPECT_THAT(node->output({"image", "list"}), AllOf(HasSubstr("own:1"), Not(HasSubstr(pulled))));
  run({"umount", "--lazy", node->state()});
}

}  // namespace
}  // namespace podkeeper::testing
