// The manifest directory, changed with the tools that people use.
#include <fcntl.h>

#include "tests/process/fixture.h"

namespace podkeeper::testing {
namespace {

class Directory : public NodeTest {
 protected:
  void SetUp() override {
    NodeTest::SetUp();
    if (!node) return;
    for (int version = 1; version <= 9; ++version)
      write_text(node->path("v" + std::to_string(version)), node->pod("web").version(version).yaml());
    node->start_agent();
  }

  void in_folder(const std::string& script) const { shell("cd " + node->path("").native() + "; " + script); }

  // Each new version starts once, and no other.
  void expect_version(int version) {
    await("version " + std::to_string(version), [&] {
      return node->field("web", "metadata.labels.version") == "v" + std::to_string(version) &&
             node->status("web") == "Running";
    });
    node->await_event("web start", ++starts_);
    expect_untouched();
  }

  // Deletions take longest to count, so once a later one has, nothing before it is still pending.
  void expect_untouched() const {
    node->write(PodBuilder{"marker", {"true"}}.restart("Never"));
    node->await_status("marker", "Completed");
    node->remove("marker");
    node->await_status("marker", "");
    EXPECT_EQ(node->journal().count("web start"), starts_);
    EXPECT_EQ(node->journal().count("web SIGTERM"), starts_ - 1);
  }

 private:
  int starts_ = 0;
};

TEST_F(Directory, EachWayOfSavingReplacesThePodOnce) {
  int version = 0;
  for (const char* save :
       {"cp v1 manifests/web.yaml", "cp v2 manifests/web.yaml", "mv v3 manifests/web.yaml",
        "sed -i s/v3$/v4/ manifests/web.yaml",
        "vim -Nnes -u NONE -c 'set backupcopy=no backupskip=' -c '%s/v4$/v5/' -c wq manifests/web.yaml",
        "vim -Nnes -u NONE -c 'set backupcopy=yes' -c '%s/v5$/v6/' -c wq manifests/web.yaml",
        "rsync -I v7 manifests/web.yaml", "ln -f v8 manifests/web.yaml", "cat v9 >v8"}) {
    SCOPED_TRACE(save);
    in_folder(save);
    expect_version(++version);
  }
}

TEST_F(Directory, GitCheckoutReplacesThePodOnce) {
  in_folder("cd manifests; git init -q; git config user.email t@example.com; git config user.name t");
  for (const int version : {1, 2}) {
    in_folder("cd manifests; cp ../v" + std::to_string(version) +
              " web.yaml; git add web.yaml; git commit -qm version");
    expect_version(version);
  }
  in_folder("cd manifests; git checkout -q HEAD~");
  expect_version(1);
}

TEST_F(Directory, AHalfWrittenFileIsNotRead) {
  in_folder("cp v1 manifests/web.yaml");
  expect_version(1);

  UniqueFd file = must(open_file(node->manifests() / "web.yaml", O_WRONLY | O_TRUNC));
  // Valid as far as it goes, and different from both versions.
  must(write_all(file.get(), "web.yaml", node->pod("web").version(2).yaml()));
  in_folder("chmod 640 manifests/web.yaml");
  expect_untouched();
  must(write_all(file.get(), "web.yaml", "  restartPolicy: OnFailure\n"));
  file.reset();

  expect_version(2);
  EXPECT_EQ(node->field("web", "spec.restartPolicy"), "OnFailure");
}

TEST_F(Directory, CommentsDefaultsLineEndsAndRenamesChangeNothing) {
  in_folder("cp v1 manifests/web.yaml");
  expect_version(1);
  for (const char* change :
       {"echo '# why' >>manifests/web.yaml", "echo '  restartPolicy: Always' >>manifests/web.yaml",
        "sed -i 's/$/\\r/' manifests/web.yaml", "touch manifests/web.yaml", "mv manifests/web.yaml manifests/site.yml",
        "rm manifests/site.yml; cp v1 manifests/www.yaml"}) {
    SCOPED_TRACE(change);
    in_folder(change);
    expect_untouched();
  }
  EXPECT_THAT(node->output({"get", "pods", "-o", "wide"}), AllOf(HasSubstr("www.yaml"), Not(HasSubstr("in error"))));
}

TEST_F(Directory, LinksAreFollowedToWhereverTheyLead) {
  in_folder("mkdir r1 r2; cp v1 r1/web; cp v4 r2/web; ln -s r1 current; ln -s ../current/web manifests/web.yaml");
  expect_version(1);
  int version = 1;
  for (const char* change :
       {"cat v2 >r1/web", "mv v3 r1/web", "ln -s r2 next; mv -T next current", "ln -sf ../v5 manifests/web.yaml"}) {
    SCOPED_TRACE(change);
    in_folder(change);
    expect_version(++version);
  }

  in_folder("rm v5");
  node->await_output({"get", "pods"}, "web.yaml: error: cannot be read: No such file");
  expect_untouched();
  in_folder("cp v6 v5");
  expect_version(6);
}

TEST_F(Directory, ItMayBeReplacedAndWhileMissingRemovesNothing) {
  in_folder("cp v1 manifests/web.yaml");
  expect_version(1);
  in_folder("mkdir new; cp v2 new/web.yaml; mv manifests old; mv new manifests");
  expect_version(2);

  const UniqueFd somebodys_shell = must(open_file(node->manifests(), O_RDONLY));
  in_folder("rm -r manifests");
  node->await_output({"get", "pods"}, "no pod is removed meanwhile");
  node->kill_agent();
  node->start_agent();
  in_folder("mkdir r1; cp v2 r1/web.yaml; ln -s r1 manifests");
  expect_untouched();

  in_folder("mkdir r2; cp v3 r2/web.yaml; ln -sfn r2 manifests");
  expect_version(3);
}

TEST_F(Directory, ChangesLostToAnOverflowAreFound) {
  in_folder("cp v1 manifests/web.yaml");
  expect_version(1);
  node->run_pod(node->pod("doomed"));

  node->agent().signal(SIGSTOP);
  const auto capacity = parse_integer(trim(must(read_file("/proc/sys/fs/inotify/max_queued_events")))).value();
  for (std::int64_t event = 0; event <= capacity; ++event)
    must(open_file(node->manifests() / (event % 2 == 0 ? "a" : "b"), O_WRONLY | O_CREAT));
  in_folder("cp v2 manifests/web.yaml; rm manifests/doomed.yaml");
  node->agent().signal(SIGCONT);

  expect_version(2);
  node->await_event("doomed SIGTERM");
}

TEST_F(Directory, ABadFileKeepsItsLastGoodVersionAcrossRestarts) {
  in_folder("cp v1 manifests/web.yaml");
  expect_version(1);
  for (const auto& [damage, error] :
       {std::pair{"sed s/command:/comand:/ v2 >manifests/web.yaml", "comand: unknown field; did you mean \"command\"?"},
        std::pair{": >manifests/web.yaml", "holds no object"},
        std::pair{"rm manifests/web.yaml; mkfifo manifests/web.yaml", "not a regular file"},
        std::pair{"truncate -s 5M big; mv big manifests/web.yaml", "limit of 4 MiB"},
        std::pair{"chmod o+w v2; mv v2 manifests/web.yaml", "world-writable"}}) {
    in_folder(damage);
    node->await_output({"get", "pods"}, error);
    node->kill_agent();
    node->start_agent();
    EXPECT_THAT(node->output({"describe", "pod", "web"}), HasSubstr(error));
    expect_untouched();
  }
  in_folder("chmod o-w manifests/web.yaml");
  expect_version(2);
}

TEST_F(Directory, OfTwoDefinitionsTheFirstKeepsThePodAndABackupIsIgnored) {
  in_folder("cp v1 manifests/web.yaml");
  expect_version(1);
  in_folder("cd manifests; cp web.yaml web.yaml-bak; cp web.yaml .web.yaml; cp web.yaml old.yaml; cp ../v2 web.yaml");
  expect_version(2);

  node->agent().signal(SIGTERM);
  node->agent().wait();
  node->start_agent();

  expect_untouched();
  EXPECT_THAT(
      node->output({"get", "pods"}),
      AllOf(::testing::ContainsRegex("old.yaml:1: error: .* already defined in web.yaml:1"), Not(HasSubstr("bak"))));
  in_folder("rm manifests/web.yaml");
  expect_version(1);
}

TEST_F(Directory, APodRenamedInItsFileWaitsForTheOldOne) {
  node->run_pod(node->pod("old", {"linger=300"}));
  write_text(node->manifests() / "old.yaml", node->pod("new").yaml());
  node->await_event("new start");
  EXPECT_THAT(node->journal().events(), ElementsAre("old start", "old SIGTERM", "old exit", "new start"));
}

TEST_F(Directory, APodWaitsForItsPriorityClassAndSaysSo) {
  node->write(node->pod("db").priority_class("gold"));
  node->await_status("db", "PriorityClassNotFound");
  EXPECT_THAT(node->output({"describe", "pod", "db"}), HasSubstr("Waiting for the PriorityClass \"gold\""));
  write_text(node->manifests() / "gold.yaml", priority_class("gold", 77));
  node->await_status("db", "Running");
  EXPECT_EQ(node->field("db", "spec.priority"), "77");
}

}  // namespace
}  // namespace podkeeper::testing
