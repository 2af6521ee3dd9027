// An edit that could not start leaves the running version alone.
#include "tests/process/image_fixture.h"

namespace podkeeper::testing {
namespace {

class Edit : public RunningNodeTest {
 protected:
  static PodBuilder on_host_path(PodBuilder pod, const Path& path, const std::string& type) {
    return pod.spec("volumes", "[{name: v, hostPath: {path: " + path.native() + ", type: '" + type + "'}}]")
        .with("volumeMounts", "[{name: v, mountPath: /run/v}]");
  }
  void expect_held(const PodBuilder& edit, const std::string& cause) const {
    declare("db", edit.yaml());
    await(cause, [&] {
      return node->journal().count("db SIGTERM") > 0 ||
             node->output({"describe", "pod", "db"}).find(cause) != std::string::npos;
    });
    ASSERT_EQ(node->journal().count("db SIGTERM"), 0) << cause;
  }
  void write_script(const std::string& name, const std::string& interpreter) const {
    write_text(node->path("script"), "#!" + interpreter + "\nexec " + puppet_line("db") + "\n");
    shell("cd " + node->path("").native() + "; chmod +x script; mv script " + name);
  }
};

TEST_F(Edit, WithAMissingProgramDirectoryOrHostPathReplacesNothingUntilThatIsThere) {
  must(make_directories(node->path("data")));
  write_script("crooked", "/bin/nosh");
  node->run_pod(on_host_path(node->pod("db"), node->path("data"), ""));

  expect_held({"db", {"no-such-program"}}, "the program \"no-such-program\" is not found in PATH=");
  expect_held({"db", {node->path("config.yaml")}}, "is not an executable file");
  expect_held({"db", {node->path("crooked")}}, "names the interpreter \"/bin/nosh\"");
  expect_held(node->pod("db").with("workingDir", "/no/where"), "the workingDir \"/no/where\" does not exist");
  expect_held(on_host_path(node->pod("db"), "/no/disk", "Directory"), "the hostPath \"/no/disk\" does not exist");
  expect_held(on_host_path(node->pod("db"), node->path("data"), "File"), "is not of its type");
  expect_held(on_host_path(node->pod("db"), node->path("dta"), ""), "give it the type DirectoryOrCreate");
  expect_held(node->pod("db")
                  .spec("volumes", "[{name: renamed, hostPath: {path: " + node->path("daat").native() + "}}]")
                  .with("volumeMounts", "[{name: renamed, mountPath: /run/v}]"),
              "daat\" does not exist");
  expect_held(on_host_path({"db", {"/run/v/new"}}, node->path("data"), ""),
              "the program \"/run/v/new\" does not exist");

  write_script("data/new", "/bin/sh");
  node->await_event("db start", 2);
}

TEST_F(Edit, WhoseFilesAreMadeAtItsStartGoesAhead) {
  node->run_pod(node->pod("db"));
  write_script("original", "/bin/sh");

  declare("db", on_host_path(node->pod("db").with("workingDir", "/run/v/inner"), node->path("new"), "").yaml());
  node->await_event("db start", 2);

  declare("db", PodBuilder{"db", {node->path("installed")}}
                    .init("install", {"cp", node->path("original"), node->path("installed")})
                    .yaml());
  node->await_event("db start", 3);
}

using ImageEdit = ImageTest;

TEST_F(ImageEdit, AProgramIsLookedForInTheImage) {
  const std::string image = publish("1", "", "mkdir opt; ln -s /bin/busybox opt/sleep");
  node->run_pod(pod_of(image));

  declare("app", pod_of(image).with("command", "[bash]").yaml());
  await_described("app", "This version stays, since the edited one cannot start: container main: the program");

  declare("app", pod_of(image).with("command", "[/opt/sleep, '100']").with("workingDir", "/made").yaml());
  node->await_field("app", "spec.containers.0.workingDir", "/made");
}

}  // namespace
}  // namespace podkeeper::testing
