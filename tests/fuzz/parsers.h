// Each takes any bytes, and throws if what a parser made of them breaks one of its promises.
#pragma once

#include <map>
#include <string_view>

namespace podkeeper::testing {

using ParserCheck = void (*)(std::string_view bytes);

// By the name of its folder in tests/fuzz/inputs.
const std::map<std::string_view, ParserCheck>& parser_checks();

}  // namespace podkeeper::testing
