#include "agent/directory/catalog.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::agent {
namespace {

using ::testing::IsEmpty;

TEST(Catalog, OwnershipSurvivesRenamesAndRestartsAndPassesOnAtRemoval) {
  const auto web = manifests::parse_manifests(testing::PodBuilder{"web", {"true"}}.yaml());
  const manifests::ObjectKey key = web.objects.at(0).key();
  Catalog catalog;
  catalog.update("m.yaml", "1", web);
  catalog.update("a.yaml", "1", web);
  catalog.update("m.yaml", "2", manifests::parse_manifests("broken: ["));
  catalog.rename("m.yaml", "z.yaml");

  Catalog restored;
  for (const std::string& name : catalog.file_names()) restored.restore(catalog.record(name));

  EXPECT_EQ(restored.find(key)->file, "z.yaml");
  restored.remove("z.yaml");
  EXPECT_EQ(restored.find(key)->file, "a.yaml");
  EXPECT_THAT(restored.diagnostics("a.yaml"), IsEmpty());
}

}  // namespace
}  // namespace podkeeper::agent
