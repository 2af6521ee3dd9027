// YAML and JSON, read as kubectl reads them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "manifests/yaml/diagnostic.h"

namespace podkeeper::manifests {

inline constexpr std::size_t kLargestFile = 4U << 20U;
inline constexpr int kDeepestNesting = 100;
// What aliases may add to a file: their text, plus 32 bytes for each value.
inline constexpr std::size_t kLargestAliasExpansion = 4U << 20U;

// Where each part of a document was written. What came by an alias has the alias's line.
struct SourceMap {
  std::string key;  // Empty in a list.
  int line = 0;
  std::vector<SourceMap> children;
};

struct Document {
  json::value value;
  SourceMap source;
};

// Skips empty documents. After a syntax error, returns the documents before it.
std::vector<Document> read_yaml(std::string_view bytes, Diagnostics& diagnostics);

}  // namespace podkeeper::manifests
