// What the files of the manifest directory declare. A file that turns bad keeps its last good objects, and of two
// files that define one object, the one that came first keeps it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "manifests/manifest_file.h"

namespace podkeeper::agent {

struct FileRecord {
  std::string name;
  std::string digest;  // Of the bytes last read, good or bad.
  std::vector<manifests::Object> objects;
  std::vector<std::string> shadowed;  // The objects that another file had first.

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("digest", self.digest);
    visit("objects", self.objects);
    visit("shadowed", self.shadowed);
  }
};

class Catalog {
 public:
  struct Changes {
    std::set<manifests::ObjectKey> objects;
    std::set<std::string> files;
  };

  struct Definition {
    const manifests::Object* object;
    std::string file;
  };

  void restore(FileRecord record);
  void update(const std::string& name, const std::string& digest, manifests::ManifestFile content);
  void rename(const std::string& from, const std::string& to);
  void remove(const std::string& name);
  Changes take_changes() { return std::exchange(changes_, {}); }

  std::vector<std::string> file_names() const;
  bool contains(const std::string& name) const { return files_.contains(name); }
  const std::string& digest(const std::string& name) const { return files_.at(name).digest; }
  FileRecord record(const std::string& name) const;
  // Includes the objects that the file defines in vain.
  manifests::Diagnostics diagnostics(const std::string& name) const;
  std::optional<Definition> find(const manifests::ObjectKey& key) const;
  std::vector<Definition> all_but_pods() const;

 private:
  struct File {
    std::string digest;
    std::map<manifests::ObjectKey, manifests::Object> objects;
    manifests::Diagnostics diagnostics;
  };

  void withdraw(const manifests::ObjectKey& key, const std::string& name);
  void mark_changed(const manifests::ObjectKey& key);

  std::map<std::string, File> files_;
  std::map<manifests::ObjectKey, std::vector<std::string>> claims_;  // The owner first.
  Changes changes_;
};

}  // namespace podkeeper::agent
