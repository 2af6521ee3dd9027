#include "runtime/volumes/scratch_copy.h"

#include <gtest/gtest.h>

#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

TEST(ScratchCopy, AnInstallCanBeUndoneAndDoneAgainWhicheverFoldersExist) {
  for (const std::string old_word : {"old", ""}) {
    for (const std::string new_word : {"new", ""}) {
      const TempDir root;
      const Path target = root / "volume";
      const runtime::ScratchCopy copy{root / "scratch", "claim"};
      must(copy.begin_afresh());
      for (const auto& [folder, word] : {std::pair{target, old_word}, {copy.folder(), new_word}}) {
        if (word.empty()) continue;
        must(make_directories(folder));
        write_text(folder / "word", word);
      }
      must(copy.complete());

      for (const bool installs : {false, true, true, false, false, true}) {
        must(installs ? copy.install(target, "replaced") : copy.uninstall(target, "replaced"));
        EXPECT_EQ(read_file(target / "word").value_or(""), installs && !new_word.empty() ? new_word : old_word);
      }
    }
  }
}

}  // namespace
}  // namespace podkeeper::testing
