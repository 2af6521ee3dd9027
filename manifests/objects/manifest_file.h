#pragma once

#include <compare>
#include <functional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/os/files.h"
#include "manifests/kinds/kind.h"
#include "manifests/schema/conform.h"

namespace podkeeper::manifests {

struct ObjectKey {
  std::string kind;
  std::string ns;  // The namespace; empty for kinds that have none.
  std::string name;

  auto operator<=>(const ObjectKey&) const = default;
  static ObjectKey of(JsonView document);
  const Kind& traits() const { return traits_of(kind); }
  // "Pod default/web"
  std::string describe() const { return kind + " " + (ns.empty() ? "" : ns + "/") + name; }

  static void fields(auto& self, auto visit) {
    visit("kind", self.kind);
    visit("namespace", self.ns);
    visit("name", self.name);
  }
};

struct Object {
  json::value document;  // In normal form, without status or what a server adds to metadata.
  int line = 0;
  Diagnostics warnings;

  bool operator==(const Object&) const = default;
  ObjectKey key() const { return ObjectKey::of(document); }

  static void fields(auto& self, auto visit) {
    visit("document", self.document);
    visit("line", self.line);
    visit("warnings", self.warnings);
  }
};

struct ManifestFile {
  std::vector<Object> objects;  // None if there is any error: a file counts whole or not at all.
  Diagnostics diagnostics;      // In the order of their lines.
  std::size_t skipped = 0;      // Objects of kinds that are not served.
  // These two say what a file with an error was meant to declare.
  std::string broken_text;  // In lower case.
  bool names_are_legible = false;

  // Whether the file has an error, and holds this name as a whole word.
  bool mentions(std::string_view name) const;
  bool may_hold_secret() const;
};

// Why an image cannot be run, or nothing. Only a node can say.
using ImageRule = std::function<std::string(std::string_view)>;

struct Reading {
  ImageRule image_rule;
  Venue venue = Venue::kNode;
  std::string ns = "default";  // For objects that name none.
};

// The kind that a document declares. If it is not one that we serve, reports why: as a warning if Kubernetes would
// take the document, and otherwise as an error.
const Kind* identify(const Field& document);

ManifestFile parse_manifests(std::string_view bytes, const Reading& reading = {});

// Normalises and validates a document that the coordinator was sent. The result's `warnings` may hold errors.
Object check_object(const json::value& written, const Kind& kind);

// The bytes of a manifest or settings file. Refuses one that is too large, or that any user could have written.
Result<std::string> read_trusted_file(const Path& path);

// Brings a document that an earlier release stored to today's normal form.
json::value renormalize(const json::value& document);

}  // namespace podkeeper::manifests
