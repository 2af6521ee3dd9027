// When an object that no file declares any more is removed.
#include <gmock/gmock.h>

#include "agent/directory/catalog.h"
#include "tests/support/pod_builder.h"

namespace podkeeper::agent {
namespace {

class CatalogRemoval : public ::testing::Test {
 protected:
  static std::string pod_text(const std::string& name) { return testing::PodBuilder{name, {"true"}}.yaml(); }
  void write(const std::string& name, const std::string& text) {
    catalog.update(name, short_hash(text), manifests::parse_manifests(text));
  }
  bool has_db_at(Duration time) {
    catalog.settle(Instant{time}, 10s);
    return catalog.find({"Pod", "default", "db"}).has_value();
  }

  Catalog catalog;
};

TEST_F(CatalogRemoval, EachAbsenceHasTheWholeDelay) {
  write("db.yaml", pod_text("db"));
  catalog.remove("db.yaml");
  EXPECT_EQ(catalog.settle(Instant{0s}, 10s), Instant{10s});
  EXPECT_TRUE(has_db_at(9s));
  write("moved.yaml", pod_text("db") + "---\n" + testing::config_map("other", "{}"));
  EXPECT_FALSE(catalog.has_record("db.yaml"));
  EXPECT_TRUE(has_db_at(20s));

  write("moved.yaml", testing::config_map("other", "{}"));
  EXPECT_TRUE(has_db_at(30s));
  catalog.suspend_removals();
  EXPECT_TRUE(has_db_at(45s));
  EXPECT_FALSE(has_db_at(55s));
}

TEST_F(CatalogRemoval, ABrokenFileHoldsWhatItMayDeclareAndNothingElse) {
  for (const auto& [text, holds] : std::vector<std::pair<std::string, bool>>{{pod_text("db") + "typo: 1\n", true},
                                                                             {pod_text("d b"), true},
                                                                             {"[", true},
                                                                             {"", true},
                                                                             {pod_text("db-2") + "typo: 1\n", false}}) {
    catalog = {};
    write("db.yaml", pod_text("db"));
    write("new.yaml", text);
    catalog.remove("db.yaml");
    EXPECT_TRUE(has_db_at(0s));
    EXPECT_EQ(has_db_at(1h), holds) << text;
    write("new.yaml", pod_text("web"));
    EXPECT_EQ(has_db_at(2h), holds) << text;
    EXPECT_FALSE(has_db_at(2h + 10s)) << text;
  }
}

TEST_F(CatalogRemoval, AFileThatWasGoodHoldsOnlyWhatItNames) {
  write("db.yaml", pod_text("db"));
  write("web.yaml", pod_text("web"));
  write("web.yaml", pod_text("web") + pod_text("db"));
  catalog.remove("db.yaml");
  EXPECT_TRUE(has_db_at(0s) && has_db_at(1h));
  write("web.yaml", "[");
  EXPECT_TRUE(has_db_at(2h));
  EXPECT_FALSE(has_db_at(2h + 10s));
}

TEST_F(CatalogRemoval, AnOldCopyTakesOverOnlyAfterTheDelayAndAMovedEditAtOnce) {
  const auto owner_at = [this](Duration time) {
    return has_db_at(time) ? catalog.find({"Pod", "default", "db"})->file : "";
  };
  const std::string edited = testing::PodBuilder{"db", {"true"}}.version(2).yaml();
  write("db.yaml", edited);
  write("copy.yaml", pod_text("db"));
  catalog.remove("db.yaml");
  EXPECT_EQ(owner_at(0s), "db.yaml");

  const std::vector records{catalog.record("copy.yaml"), catalog.record("db.yaml")};
  for (const std::size_t first : {0, 1}) {
    catalog = {};
    for (const std::size_t index : {first, 1 - first}) catalog.restore(records[index]);
    write("copy.yaml", pod_text("db"));
    EXPECT_EQ(owner_at(0s), "db.yaml");
  }
  write("db.yaml", edited);
  EXPECT_EQ(owner_at(1h), "db.yaml");

  catalog.remove("db.yaml");
  EXPECT_EQ(owner_at(2h), "db.yaml");
  EXPECT_EQ(owner_at(2h + 10s), "copy.yaml");

  catalog.update("moved.yaml", "3", manifests::parse_manifests(edited), {"copy.yaml"});
  catalog.remove("copy.yaml");
  EXPECT_EQ(owner_at(3h), "moved.yaml");
}

}  // namespace
}  // namespace podkeeper::agent
