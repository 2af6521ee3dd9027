// The fuzzers' seeds, and each input that one of them found a fault with.
#include <gmock/gmock.h>

#include "tests/fuzz/parsers.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(Fuzzing, EveryKeptInputLeavesItsParsersPromisesWhole) {
  for (const auto& [parser, check] : parser_checks()) {
    const Path folder = source_dir() / "tests/fuzz/inputs" / parser;
    for (const std::string& name : must(list_directory(folder)))
      EXPECT_NO_THROW(check(must(read_file(folder / name)))) << parser << '/' << name;
  }
}

}  // namespace
}  // namespace podkeeper::testing
