#include "tests/simulator/fixture.h"
#include "tests/simulator/unsaved_change.h"

namespace podkeeper::testing {
namespace {

using agent::Pod;

// Not even a mutable Pod hands out a mutable record, except by edit().
template <class Reference>
constexpr bool kIsReadOnly = std::is_const_v<std::remove_reference_t<Reference>>;
static_assert(kIsReadOnly<decltype(std::declval<Pod&>().record())>);
static_assert(kIsReadOnly<decltype(std::declval<Pod&>().container(0))>);
static_assert(kIsReadOnly<decltype(std::declval<Pod&>().stop())>);
static_assert(kIsReadOnly<decltype(std::declval<Pod&>().document())>);
static_assert(!std::is_copy_assignable_v<Pod> && !std::is_move_assignable_v<Pod>);

struct SavedPod : Pod {
  SavedPod() : Pod{{.manifest = manifests::parse_manifests(pod("web").yaml()).objects.at(0)}, {}} {
    add_event({.message = "failed"});
    take_save_request();
    save_finished(revision(), true);
  }
};

TEST(PodRecord, AnEditAsksForOneSave) {
  SavedPod web;
  ASSERT_TRUE(web.is_saved());

  web.edit().containers.at(0).quick_exits = 3;

  EXPECT_FALSE(web.is_saved());
  EXPECT_TRUE(web.take_save_request());
  EXPECT_FALSE(web.take_save_request());
}

TEST(PodRecord, TheNamedExceptionsAskForNone) {
  SavedPod web;
  const agent::PodRecord before = web.record();

  web.count_repeated_event("failed", {.message = "failed again"});
  web.set_condition("Ready", true, {});
  web.set_image_for_start(0, {.id = "1"});
  web.mark_run_outdated(0);
  web.rerun_outdated_init_containers();

  EXPECT_FALSE(web.take_save_request());
  EXPECT_EQ(unsaved_change(before, web.record()), "");
}

TEST(PodRecord, TheSimulatorNoticesAChangeThatIsNotMarked) {
  SimulatedNode node;
  node.run(pod("web"));

  const_cast<agent::ContainerState&>(node.find("web").container(0)).quick_exits = 3;

  EXPECT_THAT([&] { node.advance(1s); },
              ::testing::ThrowsMessage<std::logic_error>(::testing::HasSubstr("quickExits")));
}

}  // namespace

}  // namespace podkeeper::testing
