#include "api/kube/protobuf.h"

#include <random>

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::HasSubstr;

std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
}

std::string number_field(int number, char value) { return {static_cast<char>(number * 8), value}; }

std::string envelope(const std::string& object, const std::string& kind = "Secret") {
  return std::string{"k8s\0", 4} + field(1, field(1, "v1") + field(2, kind)) + field(2, object);
}

TEST(Protobuf, NoTwoFieldsOfATypeShareANumber) {
  for (const auto& [type, rules] : manifests::kubernetes_schema()) {
    std::set<std::string_view> numbers;
    for (const manifests::FieldRule& rule : rules)
      EXPECT_TRUE(rule.proto_number.empty() || numbers.insert(rule.proto_number).second) << type << "." << rule.name;
  }
}

TEST(Protobuf, ANewKindNeedsOnlyItsRowsInTheSchema) {
  const std::string table = std::string{manifests::kubernetes_schema_text()} + R"(
Widget
  count  int32        proto=1 proto-keeps-zero
  unset  int32        proto=2
  sizes  map:Quantity proto=3
  port   IntOrString  proto=4.1
  status string       proto=5 proto-skipped
)";
  const std::string widget =
      number_field(1, 0) + number_field(2, 0) + field(3, field(1, "a") + field(2, field(1, "1Gi"))) +
      field(4, field(1, number_field(1, 1) + number_field(2, 0) + field(3, "web"))) + field(5, "x");
  EXPECT_EQ(must(api::decode_protobuf(envelope(widget, "Widget"), manifests::parse_schema(table))),
            from_yaml("{apiVersion: v1, kind: Widget, count: 0, sizes: {a: 1Gi}, port: web}"));
  EXPECT_THAT(api::decode_protobuf(envelope("", "Widget")).error().message, HasSubstr("send it as JSON"));
}

TEST(Protobuf, ReadsASecretAndSurvivesAnyDamage) {
  const std::string secret = field(1, field(1, "s") + field(4, "")) + field(2, field(1, "k") + field(2, "\xff"));
  EXPECT_EQ(must(api::decode_protobuf(envelope(secret))),
            from_yaml("{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {k: /w==}}"));
  EXPECT_THAT(api::decode_protobuf(envelope(secret + field(9, "x"))).error().message, HasSubstr("field 9 of Secret"));

  std::mt19937 random{1};
  for (int trial = 0; trial < 5000; ++trial) {
    std::string body = envelope(secret);
    body[random() % body.size()] = static_cast<char>(random());
    body.resize(body.size() - random() % 3);
    const auto decoded = api::decode_protobuf(body);
    ASSERT_TRUE(decoded ? decoded->is_object() : !decoded.error().message.empty()) << trial;
  }
}

}  // namespace
}  // namespace podkeeper::testing
