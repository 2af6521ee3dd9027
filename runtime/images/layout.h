#pragma once

#include "base/json.h"
#include "runtime/process/tool.h"

namespace podkeeper::runtime {

// A manifest, an index or a configuration.
Result<json::value> read_image_document(const Path& path);

// The OCI layout from which umoci unpacks one image, under the tag "image". Its blobs come as the registry has them, in
// the form of skopeo's `dir:`. Builders mix Docker's media types with OCI's, and name the wrong compression, so the
// manifest is written anew from what the blobs really are.
class Layout {
 public:
  explicit Layout(Path folder) : folder_{std::move(folder)} {}

  // Where the download goes.
  Path blobs() const { return folder_ / "blobs/sha256"; }
  Path downloaded_manifest() const { return blobs() / "manifest.json"; }
  Result<Path> blob(JsonView descriptor) const;

  // Makes a layout of the download. False if a layer has a compression that umoci cannot read.
  Result<bool> label() const;
  // Rewrites the layers, which must be uncompressed, without the kinds of tar entry that umoci refuses.
  Result<void> simplify_layers(const Supervisor& supervise) const;

 private:
  Result<json::value> add_document(const json::value& document, std::string_view type) const;
  Result<void> publish(json::value config, json::array layers) const;

  Path folder_;
};

}  // namespace podkeeper::runtime
