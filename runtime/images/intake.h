#pragma once

#include <functional>

#include "runtime/images/layout.h"
#include "runtime/images/store.h"
#include "runtime/process/tool.h"

namespace podkeeper::runtime {

// A download that receives nothing for this long fails.
inline constexpr Duration kLongestStall = 2min;

// Fails with kMissingTool, and says what to install, unless all these programs are there.
Result<void> require_image_tools(const std::vector<std::string>& names);

// Those of ours by which skopeo finds a proxy, certificates, and the logins of `skopeo login` and `docker login`.
std::vector<std::string> registry_variables();

// Whoever waits for an image.
struct Onlooker {
  std::function<void(const std::string& step)> tell = [](const std::string&) {};
  std::function<bool()> has_given_up = [] { return false; };
  bool sees_progress = false;  // On standard output.
};

// Brings images into the store, from wherever skopeo can read them. Its tools run in a draft of its own.
class Intake {
 public:
  // It leaves so much of the disk free or, if there is less already, half of that.
  static Result<Intake> begin(const ImageStore& store, Onlooker onlooker, std::int64_t bytes_to_spare = 0);

  const Path& folder() const { return draft_.path(); }
  Layout layout() const { return Layout{folder() / "layout"}; }
  Result<std::string> run(Tool tool) const;
  // Fails if the onlooker has given up, or the disk has too little room left.
  Result<void> may_go_on() const;

  // Makes the layout empty, for the next image.
  Result<void> clear() const;
  // Fills the layout with one image. `source` is the rest of a `skopeo copy`, and `input` its standard input.
  Result<void> download(std::vector<std::string> source, const std::string& input = "") const;
  // Puts the layout's image into the store, and returns its id.
  Result<std::string> take() const;

 private:
  Intake(ImageStore store, Draft draft, Onlooker onlooker)
      : store_{std::move(store)}, draft_{std::move(draft)}, onlooker_{std::move(onlooker)} {}

  Result<void> check_room() const;
  Result<void> copy(const std::vector<std::string>& source, const std::string& input) const;
  Result<void> convert(std::vector<std::string> how) const;
  Result<void> decompress() const;
  Result<void> run_umoci() const;
  Result<void> unpack(Image image) const;

  ImageStore store_;
  Draft draft_;
  Onlooker onlooker_;
  std::int64_t bytes_to_spare_ = 0;
};

}  // namespace podkeeper::runtime
