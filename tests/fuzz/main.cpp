// libFuzzer's entry, for the parser that PODKEEPER_PARSER names.
#include "base/os/host.h"
#include "tests/fuzz/parsers.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  static const auto check = podkeeper::testing::parser_checks().at(podkeeper::environment_variable("PODKEEPER_PARSER"));
  check({bytes, size});
  return 0;
}
