// The tables name kinds and fields as text, which the compiler cannot check.
#include <gmock/gmock.h>

#include "coordinator/kinds/all.h"
#include "manifests/schema/schema.h"

namespace podkeeper::coordinator {
namespace {

bool is_in_schema(std::string_view type, std::string_view path) {
  for (const std::string_view step : split(path, '.')) {
    const auto& rules = manifests::kubernetes_schema().at(type);
    const auto rule = std::ranges::find(rules, step, &manifests::FieldRule::name);
    if (rule == rules.end()) return false;
    type = rule->type;
  }
  return true;
}

TEST(KindTables, NameOnlyKindsAndFieldsThatExist) {
  for (const KindHandler* handler : all_handlers()) {
    // The API must not serve the coordinator's own records.
    ASSERT_EQ(manifests::find_kind(handler->kind) == nullptr,
              has_word("Credential Roll VolumeJob Calendar", handler->kind))
        << handler->kind;
    EXPECT_EQ(&handler_for(handler->kind), handler) << handler->kind << " has two handlers";
    for (const Trigger& trigger : handler->triggers) EXPECT_EQ(handler_for(trigger.kind).kind, trigger.kind);
    for (const std::string_view field : words(handler->fixed_fields))
      EXPECT_TRUE(is_in_schema(handler->kind, field)) << handler->kind << " " << field;
  }
  for (const manifests::Kind& kind : manifests::all_kinds()) {
    for (const std::string_view field : words(kind.selectable_fields))
      EXPECT_TRUE(is_in_schema(kind.name, field)) << kind.name << " " << field;
  }
  EXPECT_FALSE(is_in_schema("Pod", "spec.nodename"));
}

TEST(KindTables, EachKindThatTheCoordinatorActsOnHasAHandler) {
  for (const manifests::Kind& kind : manifests::all_kinds()) {
    if (kind.use == manifests::Use::kInCluster) {
      EXPECT_EQ(handler_for(kind.name).kind, kind.name);
    }
  }
}

}  // namespace
}  // namespace podkeeper::coordinator
