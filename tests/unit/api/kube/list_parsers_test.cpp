#include <random>

#include <gmock/gmock.h>

#include "api/http/http.h"
#include "tests/fuzz/api_parsers.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(ContinueToken, ReadsBackAndNeedsNoEscaping) {
  const api::ContinueToken token{7, "default", "a~~~?????x", "u"};
  EXPECT_EQ(must(api::ContinueToken::parse(token.text())), token);
  EXPECT_THAT(token.text(), ::testing::MatchesRegex("[A-Za-z0-9_-]+"));
  for (const std::string& text : {token.text() + "A", std::string{}, api::ContinueToken{-1}.text()})
    EXPECT_FALSE(api::ContinueToken::parse(text)) << text;
}

TEST(QueryFlag, IsFalseOnlyIfAbsentOrZeroOrFalse) {
  for (const auto& [query, wanted] : {std::pair{"other=1", false},
                                      {"a=0", false},
                                      {"a=FALSE", false},
                                      {"a=True", true},
                                      {"a", true},
                                      {"a=f", true},
                                      {"a=no", true}}) {
    api::Request request;
    request.set_target(std::string{"/?"} + query);
    EXPECT_EQ(request.flag("a"), wanted) << query;
  }
}

TEST(FieldSelector, ReadsEscapesAndTakesAnAbsentFieldAsItsZero) {
  const json::value pod = from_yaml("{metadata: {name: 'a,b=c'}, source: {component: n1}}");
  const auto parse = [](const char* text) {
    return manifests::FieldSelector::parse(text, "Pod", "spec.hostNetwork spec.priority status.phase source");
  };
  for (const char* text : {"", R"(metadata.name=a\,b\=c)", "spec.hostNetwork==false,spec.priority=0,",
                           "status.phase=", "status.phase!=false", "source=n1"})
    EXPECT_TRUE(must(parse(text)).matches(pod)) << text;
  for (const char* text : {"spec.hostNetwork=", "source=n1,source!=n1"})
    EXPECT_FALSE(must(parse(text)).matches(pod)) << text;
  for (const char* text : {"source", "source!", "source=a=b", R"(source=a\)", R"(source=\a)", "spec.nodeName=n1", "=a"})
    EXPECT_FALSE(parse(text)) << text;
}

TEST(FieldSet, SpellsEachKeyOneWayAndRefusesDeepNesting) {
  const auto set =
      manifests::FieldSet::from_fields_v1(from_yaml(R"({'f:p': {'k:{"b": 1, "a": "x"}': {.: {}, 'f:n': {}}}})"));
  EXPECT_THAT(must(set).paths(), ::testing::ElementsAre(R"(.p[a="x",b=1])", R"(.p[a="x",b=1].n)"));
  json::value deep = json::object{};
  for (int depth = 0; depth < 40; ++depth) deep = {{"f:a", deep}};
  EXPECT_THAT(manifests::FieldSet::from_fields_v1(deep).error().message, ::testing::HasSubstr("limit of 32"));
}

TEST(ApiParsers, KeepTheirPromisesOnDamagedInput) {
  std::mt19937 random{1};
  for (const auto& [name, check] : {std::pair{"fields", &check_fields},
                                    {"applies", &check_applies},
                                    {"continue_tokens", &check_continue_tokens},
                                    {"field_selectors", &check_field_selectors}}) {
    const Path folder = source_dir() / "tests/fuzz/inputs" / name;
    for (const std::string& file : must(list_directory(folder))) {
      const std::string seed = must(read_file(folder / file));
      for (int trial = 0; trial < 2000; ++trial) {
        std::string bytes = seed;
        bytes[random() % bytes.size()] = seed[random() % seed.size()];
        ASSERT_NO_THROW(check(bytes)) << bytes;
      }
    }
  }
}

}  // namespace
}  // namespace podkeeper::testing
