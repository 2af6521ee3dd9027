// Whether we take or refuse a manifest as the real API server does.
#include <gmock/gmock.h>

#include "manifests/kinds/kind.h"
#include "manifests/objects/manifest_file.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using manifests::parse_manifests;

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string manifest(const std::string& kind, const std::string& fields) {
  if (kind == "Container") return manifest("Pod", "spec: {containers: [{name: main, image: x, " + fields + "}]}");
  if (kind == "PodSpec") return manifest("Pod", "spec: {containers: [{name: main, image: x}], " + fields + "}");
  const std::string whole = replaced(
      replaced(replaced(fields, "TASK", "template: {spec: {restartPolicy: Never, containers: [{name: c, image: x}]}}"),
               "SELECTOR", "selector: {matchLabels: {a: b}}"),
      "TEMPLATE", "template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: x}]}}");
  return "{apiVersion: " + std::string{manifests::find_kind(kind)->api_version} + ", kind: " + kind +
         ", metadata: {name: x}, " + whole + "}";
}

// "accept", or the fields in error.
std::string verdict_on(const std::string& text) {
  std::vector<std::string> fields;
  for (const manifests::Diagnostic& diagnostic : parse_manifests(text).diagnostics) {
    if (diagnostic.severity == manifests::Severity::kError) fields.push_back(diagnostic.field);
  }
  return fields.empty() ? "accept" : join(fields, " ");
}

TEST(Verdict, EachRuleHolds) {
  const std::string table = must(read_file(source_dir() / "tests/unit/manifests/objects/verdicts.txt"));
  for (const std::string_view line : split(trim(table), '\n')) {
    if (line.starts_with('#')) continue;
    const auto columns = split(line, '|');
    EXPECT_EQ(verdict_on(manifest(std::string{trim(columns.at(1))}, std::string{columns.at(2)})), trim(columns[0]))
        << line;
  }
}

TEST(Verdict, AListIsItsItemsAtTheirOwnLines) {
  const std::string list = "apiVersion: v1\nkind: List\nitems:\n- " + manifest("Namespace", "spec: {}") + "\n- ";
  EXPECT_EQ(parse_manifests(list + manifest("ConfigMap", "data: {}")).objects.size(), 2);
  EXPECT_EQ(parse_manifests(list + manifest("ConfigMap", "date: {}")).diagnostics.back().line, 5);
}

TEST(Verdict, NoMessageQuotesASecretsValue) {
  for (const char* fields :
       {"data: {a: hunter2!}", "stringData: {a: 4242}", "stringData: hunter2", "data: {a b: hunter2}"}) {
    const auto diagnostics = parse_manifests(manifest("Secret", fields)).diagnostics;
    ASSERT_TRUE(has_errors(diagnostics)) << fields;
    for (const auto& diagnostic : diagnostics)
      EXPECT_THAT(diagnostic.message, ::testing::Not(::testing::ContainsRegex("hunter2|4242")));
  }
}

TEST(Verdict, TheCorpusGetsTheServersHoweverItIsSaved) {
  const Path corpus = source_dir().parent_path() / "shared/corpus";
  const auto verdicts = read_file(corpus / "verdicts.tsv");
  if (!verdicts) GTEST_SKIP() << "needs ../shared: there is no corpus at " << corpus;
  for (const std::string_view line : split(trim(*verdicts), '\n')) {
    const auto columns = split(line, '\t');
    const std::string text = must(read_file(corpus / columns[0]));
    // kubectl takes this one, and silently drops its first pod.
    const bool accepted = columns[1] == "accept" && columns[0] != "typed/separator-forgotten.yaml";
    const manifests::ManifestFile clean = parse_manifests(text);
    EXPECT_EQ(!has_errors(clean.diagnostics), accepted) << line << "\n" << verdict_on(text);

    const std::string from_windows =
        "\xEF\xBB\xBF" + replaced(replaced(replaced(text, "\xEF\xBB\xBF", ""), "\r\n", "\n"), "\n", "\r\n");
    EXPECT_TRUE(parse_manifests(from_windows).objects == clean.objects) << line;
  }
}

}  // namespace
}  // namespace podkeeper::testing
