// One suite for both stores, and what only etcd has.
#include "coordinator/store/store.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "coordinator/engine/writer.h"
#include "coordinator/store/election.h"
#include "coordinator/store/etcd_database.h"
#include "tests/cluster/fixture.h"
#include "tests/support/real_etcd.h"

namespace podkeeper::testing {
namespace {

using coordinator::Change;
using coordinator::Database;
using coordinator::Snapshot;
namespace gateway = coordinator::etcd;

// The real one, but for the commits that are to fail.
struct FaultyDatabase : Database {
  bool is_shared() const override { return real->is_shared(); }
  Result<Snapshot> load() override { return real->load(); }
  Result<void> fill(const Snapshot& snapshot) override { return real->fill(snapshot); }
  Result<void> commit(const std::vector<Change>& changes) override {
    ++commits;
    const Result<void> result = loses_write ? Result<void>{} : real->commit(changes);
    return loses_write || loses_reply ? Error{"lost"} : result;
  }

  std::shared_ptr<Database> real;
  bool loses_write = false;
  bool loses_reply = false;
  int commits = 0;
};

json::value object(const std::string& name, const std::string& text = "") {
  return {{"kind", "ConfigMap"}, {"metadata", {{"name", name}}}, {"text", text}};
}

class Stores : public MachineTest {
 protected:
  void open(bool is_etcd, const Argv& flags = {}) {
    if (is_etcd) etcd.emplace(std::vector<std::string>{"127.0.0.1"}, flags);
    reopen();
    store.begin_with(must(database->load()));
  }
  void reopen() {
    database->real.reset();
    database->real =
        etcd ? coordinator::open_etcd(etcd->members(), begin_term()) : must(coordinator::open_sqlite(folder / "db"));
  }
  std::int64_t begin_term() {
    return gateway::revision_of(etcd->call("kv/put", gateway::put(coordinator::kLeaderKey, "test")));
  }
  std::int64_t count_keys(const std::string& from, const std::string& to) {
    return gateway::number(JsonView{etcd->call("kv/range", gateway::range(from, to))}["count"]);
  }

  Result<void> flush() {
    Result<void> outcome;
    store.when_durable([&](const Result<void>& saved) {
      outcome = saved;
      loop.stop();
    });
    store.flush();
    loop.run();
    return outcome;
  }

  // As the next coordinator finds it.
  void expect_stored_as_in_memory() {
    reopen();
    const Snapshot stored = must(database->load());
    EXPECT_EQ(stored.revision, registry.revision());
    ASSERT_EQ(stored.documents.size(), registry.cluster().all().size());
    for (const json::value& document : stored.documents)
      EXPECT_TRUE(registry.cluster().find(manifests::ObjectKey::of(document))->document == document);
  }

  TempDir folder;
  std::optional<RealEtcd> etcd;
  EventLoop loop;
  std::shared_ptr<FaultyDatabase> database = std::make_shared<FaultyDatabase>();
  std::vector<std::string> announced;
  coordinator::Registry registry{{}, Moment::now, 1, [this](const Change& change) { store.notice(change); }};
  coordinator::Writer writer{registry, {"test"}};
  coordinator::Store store{loop,
                           registry,
                           database,
                           {[this](const auto& changes) {
                              for (const Change& change : changes) announced.push_back(change.object().key.name);
                            },
                            [](const Error&) {}}};
};

class EitherStore : public Stores, public WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    Stores::SetUp();
    if (!IsSkipped()) open(GetParam() == "etcd");
  }
};

INSTANTIATE_TEST_SUITE_P(On, EitherStore, Values("SQLite", "etcd"), [](const auto& info) { return info.param; });

TEST_P(EitherStore, ManyWritesShareACommitAndAFailedOneTakesBackAllThatCameAfterIt) {
  for (const char* name : {"a", "b", "c"}) writer.put(object(name));
  EXPECT_TRUE(flush());
  EXPECT_EQ(database->commits, 1);

  database->loses_write = true;
  writer.erase({"ConfigMap", "", "a"});
  store.flush();
  writer.put(object("d"));
  EXPECT_FALSE(flush());

  EXPECT_EQ(registry.cluster().list("ConfigMap").size(), 3U);
  database->loses_write = false;
  writer.put(object("e"));
  EXPECT_TRUE(flush());
  EXPECT_THAT(announced, ElementsAre("a", "b", "c", "e"));
  EXPECT_EQ(store.changes_since(3).value().size(), 1U);
  expect_stored_as_in_memory();
}

TEST_P(EitherStore, ACommitWhoseReplyWasLostIsNotWrittenOver) {
  database->loses_reply = true;
  writer.put(object("a"));
  EXPECT_FALSE(flush());
  database->loses_reply = false;
  writer.put(object("b"));
  EXPECT_EQ(flush().error().kind, ErrorKind::kStoreChanged);
  EXPECT_EQ(must(database->load()).documents.size(), 1U);
}

TEST_P(EitherStore, KeepsTheLastOfManyVersionsOfManyObjectsWhateverTheirNamesAndText) {
  std::mt19937 random{1};
  for (int commit = 0; commit < 3; ++commit) {
    for (int write = 0; write < 1000; ++write) {
      const std::string name = fmt::format("a/b' {}", random() % 700);
      random() % 4 == 0 ? writer.erase({"ConfigMap", "", name})
                        : writer.put(object(name, fmt::format("\"\n{}é{}", '\0', write)));
    }
    ASSERT_TRUE(flush());
  }
  expect_stored_as_in_memory();
}

TEST_P(EitherStore, TakesTheLargestObjectsAndReplacesThem) {
  constexpr std::size_t kLargest = 3U << 20U;
  for (const char* name : {"a", "b", "c"}) writer.put(object(name, std::string(kLargest, name[0])));
  writer.put(object("a", std::string(kLargest / 2, 'x')));
  ASSERT_TRUE(flush());
  expect_stored_as_in_memory();

  writer.put(object("b", "small"));
  writer.erase({"ConfigMap", "", "c"});
  ASSERT_TRUE(flush());
  expect_stored_as_in_memory();
  if (etcd) {
    EXPECT_EQ(count_keys("/podkeeper/parts/", "/podkeeper/parts0"), 2);
  }
}

TEST_P(EitherStore, IsFilledOnlyWhileItIsEmpty) {
  Snapshot snapshot{77};
  for (int count = 0; count < 300; ++count) snapshot.documents.push_back(object(std::to_string(count)));
  EXPECT_TRUE(database->fill(snapshot));
  reopen();
  EXPECT_EQ(database->fill({5, {object("other")}}).error().kind, ErrorKind::kStoreNotEmpty);

  const Snapshot stored = must(database->load());
  EXPECT_EQ(stored.revision, 77);
  EXPECT_THAT(stored.documents, UnorderedElementsAreArray(snapshot.documents));
}

class EtcdStore : public Stores {};

TEST_F(EtcdStore, ALeaderThatWasReplacedCanNeitherWriteNorAnswer) {
  open(true);
  writer.put(object("a"));
  ASSERT_TRUE(flush());
  EXPECT_TRUE(flush());
  begin_term();
  EXPECT_EQ(flush().error().kind, ErrorKind::kStoreChanged);

  reopen();
  must(database->load());
  begin_term();
  writer.put(object("b"));
  EXPECT_EQ(flush().error().kind, ErrorKind::kStoreChanged);
  expect_stored_as_in_memory();
}

// The frozen member takes both the request and its repetition when it wakes.
TEST_F(EtcdStore, ACommitThatIsRepeatedForWantOfAReplyCountsOnce) {
  open(true);
  (*etcd)[0].signal(SIGSTOP);
  Timer thaw{loop, [this] { (*etcd)[0].signal(SIGCONT); }};
  thaw.set(monotonic_now() + coordinator::Etcd::kMemberTimeout * 3 / 2);
  writer.put(object("a"));
  EXPECT_TRUE(flush());
  writer.put(object("b"));
  EXPECT_TRUE(flush());
  expect_stored_as_in_memory();
}

TEST_F(EtcdStore, WritesTwiceItsQuota) {
  open(true, {"--quota-backend-bytes=" + std::to_string(24 << 20)});
  for (int version = 0; version < 130; ++version) {
    writer.put(object("a", std::string(400'000, 'x') + std::to_string(version)));
    must(flush());
  }
  expect_stored_as_in_memory();
}

TEST_F(EtcdStore, HalfARestoreIsNeverServedAndCanBeBegunAgain) {
  open(true);
  etcd->call("kv/put", gateway::put("/podkeeper/objects/ConfigMap//left", to_text(object("left"))));
  etcd->call("kv/put", gateway::put("/podkeeper/head", R"({"formatVersion":1,"isFilling":true})"));
  EXPECT_THAT(database->load().error().message, HasSubstr("must be run again"));
  EXPECT_FALSE(coordinator::read_from_etcd(etcd->members(), {"ConfigMap", "", "left"}));

  must(database->fill({5, {object("a")}}));
  EXPECT_THAT(must(database->load()).documents, ElementsAre(object("a")));
}

TEST_F(EtcdStore, RefusesALaterFormatAndNamesADamagedKey) {
  open(true);
  etcd->call("kv/put", gateway::put("/podkeeper/objects/Pod/default/web", "{"));
  EXPECT_THAT(database->load().error().message, HasSubstr("\"/podkeeper/objects/Pod/default/web\" is not readable"));
  etcd->call("kv/put", gateway::put("/podkeeper/head", R"({"formatVersion":2})"));
  EXPECT_THAT(database->load().error().message, HasSubstr("format version 2, from a later release"));
  EXPECT_FALSE(database->fill({5, {object("a")}}));
}

// The loop does not run while etcd restarts, so what is written then is missed by the watch that there was.
TEST_F(EtcdStore, AWatchResumesAfterALostConnectionAndListsAgainAfterACompaction) {
  open(true);
  const coordinator::Election election{loop, etcd->members(), "own:1", [this] { loop.stop(); }};
  const auto await_members = [&](const std::vector<std::string>& wanted) {
    await("the members", [&] {
      loop.run();
      return election.members() == wanted;
    });
  };
  const auto enrol = [&](const std::string& address) {
    return gateway::revision_of(
        etcd->call("kv/put", gateway::put("/podkeeper/coordinators/members/" + address, address)));
  };
  const auto restart = [&] {
    etcd->kill();
    etcd->start();
    etcd->await_health();
  };
  await_members({"own:1"});
  enrol("a:1");
  await_members({"a:1", "own:1"});

  restart();
  enrol("b:1");
  await_members({"a:1", "b:1", "own:1"});

  restart();
  etcd->call("kv/deleterange", gateway::range("/podkeeper/coordinators/members/a:1"));
  enrol("c:1");
  etcd->call("kv/compaction", {{"revision", enrol("d:1")}, {"physical", true}});
  await_members({"b:1", "c:1", "d:1", "own:1"});

  // And after etcd has been set back, with the lease still in it.
  etcd->kill();
  shell("cp -a " + etcd->folder().native() + " " + (folder / "earlier").native());
  restart();
  for (int count = 0; count < 5; ++count) enrol("e:1");
  await_members({"b:1", "c:1", "d:1", "e:1", "own:1"});
  etcd->kill();
  shell(fmt::format("rm -r {0}; mv {1} {0}", etcd->folder().native(), (folder / "earlier").native()));
  restart();
  await_members({"b:1", "c:1", "d:1", "own:1"});
}

}  // namespace
}  // namespace podkeeper::testing
