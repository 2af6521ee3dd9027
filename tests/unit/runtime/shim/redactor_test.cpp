#include "runtime/shim/redactor.h"

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(Redactor, LeavesNoPartOfASecretHoweverTheStreamIsCut) {
  runtime::Redactor redactor;
  redactor.learn({"opensesame\n", "sesame-seed\nabc"});
  EXPECT_EQ(redactor.clean("abc opensesame-seed abc"), "abc *** abc");
  for (std::size_t kept = 2; kept <= 11; ++kept) {
    std::string tail;
    for (const char character : std::string(100, '.') + "opensesame.") redactor.append(tail, {&character, 1}, kept);
    EXPECT_EQ(redactor.clean(tail, kept), "***.") << kept;
  }
}

}  // namespace
}  // namespace podkeeper::testing
