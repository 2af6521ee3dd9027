#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "manifests/yaml/yaml_reader.h"

namespace podkeeper::manifests {

// A place in a document, present or not, about which findings can be reported with its path and line.
class Field : public JsonView {
 public:
  Field(JsonView root, const SourceMap& source, Diagnostics& diagnostics);

  Field operator[](std::string_view key) const;
  std::vector<Field> items() const;
  std::vector<Field> children() const;

  std::string_view key() const;
  // The nearest line that exists.
  int line() const;

  // Nothing that a Secret says is quoted, since a typo can put one of its values in any place.
  bool is_secret() const { return is_secret_; }
  // For a message that is about this text from the document.
  std::string quoted(std::string_view text) const;

  // A field that is in error already, or inside one that is, gets no further finding.
  void report(Severity severity, std::string message) const;
  void error(std::string message) const { report(Severity::kError, std::move(message)); }
  void warn(std::string message) const { report(Severity::kWarning, std::move(message)); }
  // `problem` is what a rule in names.h returns: nothing if all is well.
  void check(std::string_view text, std::string_view problem) const;
  void require() const;
  void require_range(std::int64_t lowest, std::int64_t highest) const;

 private:
  struct Step {
    std::shared_ptr<const Step> parent;
    std::string key;
    std::optional<std::size_t> index;
    bool is_bare = false;  // The key was written with no value, and so may be a value itself.
  };

  Field child(JsonView value, Step step) const;
  std::string shown_key(const Step& step) const;
  std::vector<const Step*> steps() const;
  std::string path() const;

  const SourceMap* source_;
  Diagnostics* diagnostics_;
  std::shared_ptr<const Step> step_;
  bool is_secret_;
};

}  // namespace podkeeper::manifests
