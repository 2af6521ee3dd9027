#include <gmock/gmock.h>

#include "manifests/yaml/yaml_reader.h"
#include "manifests/yaml/yaml_writer.h"

namespace podkeeper::manifests {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

// The documents as JSON, and then the findings.
std::string read(const std::string& text) {
  Diagnostics diagnostics;
  std::vector<std::string> parts;
  for (const Document& document : read_yaml(text, diagnostics)) parts.push_back(to_text(document.value));
  if (has_errors(diagnostics)) parts.clear();
  for (const Diagnostic& diagnostic : diagnostics) parts.push_back(diagnostic.format("f"));
  return join(parts, " ");
}

std::string repeated(const std::string& text, int count) { return join(std::vector(count, text), ""); }

TEST(Yaml, ScalarsMeanWhatTheyMeanToKubernetes) {
  EXPECT_EQ(read("[yes, No, on, OFF, y, n, 'yes', \"true\", yEs]"),
            R"([true,false,true,false,true,false,"yes","true","yEs"])");
  EXPECT_EQ(read("[0644, 0o644, 0x1F, 0b11, 1_000, 089, -7, +7, 2.0, 1e3, '0644']"),
            R"([420,420,31,3,1000,89,-7,7,2,1000,"0644"])");
  EXPECT_EQ(read("[2024-01-15, '12:30', 1.2.3, 100m, ., -x, inf, !!str 5, !!int '5']"),
            R"(["2024-01-15","12:30","1.2.3","100m",".","-x","inf","5",5])");
  EXPECT_EQ(read("a:\nb: ~\nc: 'null'\non: 1\n2: x"), R"({"a":null,"b":null,"c":"null","true":1,"2":"x"})");
  EXPECT_EQ(read(R"(["\_\N é", "\/"])"), "[\"\u00a0\u0085 é\",\"/\"]");
  EXPECT_EQ(read(R"({"a": "\ud83d\ude00 \\ud83d"})"), R"({"a":"😀 \\ud83d"})");
}

TEST(Yaml, MergesApplyInDocumentOrder) {
  EXPECT_EQ(read("- &b {a: 1, b: 1}\n- &c {b: 2}\n- {a: 0, <<: *b, b: 3}\n- {<<: [*c, *b]}"),
            R"([{"a":1,"b":1},{"b":2},{"a":1,"b":3},{"a":1,"b":2}])");
}

TEST(Yaml, TheLastOfTwoKeysWinsWithAWarning) {
  EXPECT_EQ(read("a: 1\nb: 2\na: 3"),
            R"({"a":3,"b":2} f:3: warning: "a" is given twice, on lines 1 and 3; the last one counts)");
  EXPECT_THAT(read("kind: Pod\nkind: Pod"),
              HasSubstr("f:2: error: \"kind\" is given twice, on lines 1 and 2; put a line of ---"));
}

TEST(Yaml, HowAFileWasSavedMakesNoDifference) {
  const std::string clean = "a: |\n  é\n  y\n---\nb: 1\n";
  std::string little_endian = "\xFF\xFE";
  std::string big_endian = "\xFE\xFF";
  for (const char letter : std::string{"a: |\r\n  \xE9\r\n  y\r\n---\r\nb: 1"}) {
    little_endian += {letter, '\0'};
    big_endian += {'\0', letter};
  }
  for (const std::string& saved : {"\xEF\xBB\xBF" + clean, std::string{"a: |\r\n  é\r\n  y\r\n---\r\nb: 1\r\n"},
                                   std::string{"a: |\r  é\r  y\r---\rb: 1"}, little_endian, big_endian,
                                   "# caf\xE9\n---\n---\n" + clean + "---\n# end",
                                   std::string{"a: |\n  é\n  y\n---\n\xEF\xBB\xBF"
                                               "b:\t1"}}) {
    EXPECT_EQ(read(saved), R"({"a":"é\ny\n"} {"b":1})") << printable(saved);
  }
}

TEST(Yaml, MistakesNameTheirLineAndCause) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {",", "f:1: error: unexpected character"},
           {"{a: 1},", "f:1: error: unexpected character"},
           {"a: 'open\nb: 2\n", "f:2: error: a quote that was opened"},
           {"a:\n\tb: 1", "f:2: error: a tab indents"},
           {"a:\n  b: 1\n   c: 2", "f:3: error: unexpected ':'"},
           {"a: 1\nb: caf\xE9", "f:2: error: this text is not UTF-8"},
           {std::string{"a: 1\n\0", 6}, "f:2: error: the control character \\x00"},
           {"```yaml\na: 1", "f:1: error: this is a Markdown fence"},
           {"a: 1\nb:\u00a02\nc:\n  d: 3", "f:2: error: this line has a no-break space"},
           {"a: &a [*a]", "f:1: error: this alias is inside its own anchor"},
           {"a: {{ .Values.x }}", "f:1: error: a key must be text"},
           {"<<: 1", "f:1: error: << merges a map"},
           {"a: .inf", "f:1: error: .inf is not a usable number"}}) {
    EXPECT_THAT(read(text), StartsWith(error)) << printable(text);
  }
}

TEST(Yaml, NestingAndAliasesHaveLimits) {
  EXPECT_THAT(read(repeated("[", 100) + repeated("]", 100)), StartsWith("[["));
  for (const std::string& deep :
       {repeated("[", 101) + repeated("]", 101), repeated("[", 4'000'000), repeated("{a: ", 900'000),
        repeated("- ", 5000) + "x",
        "- &a " + repeated("[", 60) + repeated("]", 60) + "\n- " + repeated("[", 60) + "*a" + repeated("]", 60)}) {
    EXPECT_THAT(read(deep), HasSubstr("nested more than 100 levels deep"));
  }
  std::string bomb = "- &0 [x]\n";
  for (int level = 1; level <= 9; ++level)
    bomb += "- &" + std::to_string(level) + " [" + repeated("*" + std::to_string(level - 1) + " ,", 9) + "]\n";
  EXPECT_THAT(read(bomb), HasSubstr("aliases expand to more than the limit of 4 MiB"));
}

TEST(Yaml, WhatIsWrittenReadsBackTheSame) {
  const json::value value = *parse_json(
      R"({"yes":["no","0644","1e3","","~","a: b","# c","x\ny\n"," pad ","<<","-","\u001b","é"],"n":[1,-2,true,null,{},[]]})");
  EXPECT_EQ(read(to_yaml(value)), to_text(value));
}

}  // namespace
}  // namespace podkeeper::manifests
