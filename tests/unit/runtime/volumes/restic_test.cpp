#include "runtime/volumes/restic.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::runtime {
namespace {

TEST(EnvironmentFile, IsReadHoweverItWasSaved) {
  const std::string text =
      "\xEF\xBB\xBFID=one\r\n\r\n# A comment\r\nexport KEY = \"a #b$c\" # why\r\n  EMPTY=\r\nQUOTE='\"'\nLAST=x#y=z # "
      "why";
  EXPECT_THAT(testing::must(parse_environment_file(text, "restic.env")),
              ::testing::ElementsAre("ID=one", "KEY=a #b$c", "EMPTY=", "QUOTE=\"", "LAST=x#y=z"));
}

TEST(EnvironmentFile, AMistakeNamesItsLineAndShowsNoSecret) {
  for (const std::string line : {"hunter2", "=hunter2", "A KEY=hunter2", "KEY=\"hunter2", "KEY='hunter'2"}) {
    const auto variables = parse_environment_file("ID=one\n" + line, "restic.env");
    ASSERT_FALSE(variables) << line;
    EXPECT_EQ(variables.error().message, "restic.env:2: this line must be NAME=VALUE, in UTF-8");
  }
}

}  // namespace
}  // namespace podkeeper::runtime
