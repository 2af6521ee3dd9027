#pragma once

#include "runtime/images/layout.h"
#include "runtime/images/store.h"

namespace podkeeper::runtime {

// A download that receives nothing for this long fails.
inline constexpr Duration kLongestStall = 2min;

// Fails with kMissingTool, and says what to install, unless all these programs are there.
Result<void> require_image_tools(const std::vector<std::string>& names);

// The variables of our environment by which skopeo finds a proxy, certificates, and the logins of `skopeo login` and
// `docker login`.
std::vector<std::string> registry_variables();

// How a pull or an import reports its progress, and learns that it is cancelled.
struct PullObserver {
  std::function<void(const std::string& step)> report_step = [](const std::string&) {};
  std::function<bool()> is_cancelled = [] { return false; };
  bool shows_progress = false;  // On standard output.
};

// Brings images into the store, from wherever skopeo can read them. Its tools run in a temporary folder, a Draft.
class ImageImporter {
 public:
  // It leaves `bytes_to_spare` of the disk free or, if there is less already, half of that.
  static Result<ImageImporter> begin(const ImageStore& store, PullObserver observer, std::int64_t bytes_to_spare = 0);

  const Path& folder() const { return draft_.path(); }
  Layout layout() const { return Layout{folder() / "layout"}; }
  Result<std::string> run(Tool tool) const;
  // Fails if the work is cancelled, or the disk has too little room left.
  Result<void> check_may_continue() const;

  // Makes the layout empty, for the next image.
  Result<void> clear() const;
  // Fills the layout with one image. `source` is the rest of a `skopeo copy`, and `input` its standard input.
  Result<void> download(std::vector<std::string> source, const std::string& input = "") const;
  // Puts the layout's image into the store, and returns its id.
  Result<std::string> take() const;

 private:
  ImageImporter(ImageStore store, Draft draft, PullObserver observer)
      : store_{std::move(store)}, draft_{std::move(draft)}, observer_{std::move(observer)} {}

  Result<void> check_room() const;
  Result<void> copy(const std::vector<std::string>& source, const std::string& input) const;
  Result<void> convert(std::vector<std::string> how) const;
  Result<void> decompress() const;
  Result<void> run_umoci() const;
  Result<void> unpack(Image image) const;

  ImageStore store_;
  Draft draft_;
  PullObserver observer_;
  std::int64_t bytes_to_spare_ = 0;
};

}  // namespace podkeeper::runtime
