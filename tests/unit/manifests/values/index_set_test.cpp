#include "manifests/values/index_set.h"

#include <random>

#include <gmock/gmock.h>

namespace podkeeper::manifests {
namespace {

TEST(IndexSet, IsWrittenAsKubernetesWritesIt) {
  EXPECT_EQ(IndexSet::parse("0,1,3-4,5,9").value().text(), "0,1,3-5,9");
  for (const char* text : {"1,1", "2-1", "3,2", "-1", "1-2-3", "a", "1,", "2147483648"})
    EXPECT_FALSE(IndexSet::parse(text)) << text;
}

TEST(IndexSet, AgreesWithAPlainSet) {
  const IndexSet other = IndexSet::parse("2-5,9,15-30").value();
  for (unsigned seed = 1; seed <= 200; ++seed) {
    std::mt19937 random{seed};
    IndexSet set;
    std::set<std::int64_t> model;
    for (int step = 0; step < 15; ++step) set.insert(*model.insert(static_cast<int>(random() % 20)).first);
    const int end = static_cast<int>(random() % 22);
    set.cut_at(end);
    model.erase(model.lower_bound(end), model.end());

    set = IndexSet::parse(set.text()).value();
    EXPECT_EQ(set.size(), std::ssize(model));
    for (int index = 0; index < 22; ++index) EXPECT_EQ(set.contains(index), model.contains(index)) << seed;
    EXPECT_EQ(set.count_shared_with(other),
              std::ranges::count_if(model, [&](auto index) { return other.contains(index); }));
  }
}

}  // namespace
}  // namespace podkeeper::manifests
