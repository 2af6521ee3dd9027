#include "api/kube/protobuf.h"

#include <random>

#include <gmock/gmock.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using ::testing::HasSubstr;

TEST(Protobuf, ReadsASecretAndSurvivesAnyDamage) {
  const auto field = [](int number, const std::string& bytes) {
    return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
  };
  const std::string secret = field(1, field(1, "s") + field(4, "")) + field(2, field(1, "k") + field(2, "\xff"));
  const auto envelope = [&](const std::string& object) {
    return std::string{"k8s\0", 4} + field(1, field(1, "v1") + field(2, "Secret")) + field(2, object);
  };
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
