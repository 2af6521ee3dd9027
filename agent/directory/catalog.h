// What the files of the manifest directory declare. A file that turns bad keeps its last good objects, and of two
// files that define one object, the one that came first keeps it. An object that no file declares any more is
// "leaving": it stays until it has been missing for the removal delay, with no broken file that may declare it.
// So is one that only a second, different definition is left for, which takes over once the delay is over.
#pragma once

#include <map>
#include <set>

#include "base/time.h"
#include "manifests/objects/manifest_file.h"

namespace podkeeper::agent {

struct FileRecord {
  std::string name;
  std::string digest;  // Of the bytes last read, good or bad.
  std::vector<manifests::Object> objects;
  std::vector<std::string> shadowed;  // The objects that another file had first.
  std::vector<manifests::Object> leaving;

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("digest", self.digest);
    visit("objects", self.objects);
    visit("shadowed", self.shadowed);
    visit("leaving", self.leaving);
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

  struct Leaving {
    manifests::Object object;
    std::string file;            // The last that declared it.
    std::optional<Instant> due;  // None while the delay is not running.
    std::string broken_file;     // One that may still declare it.
  };

  void restore(FileRecord record);
  // An object that is new in this file is taken from an owner that has just `vanished`: it has moved here.
  void update(const std::string& name, const std::string& digest, manifests::ManifestFile content,
              const std::set<std::string>& vanished = {});
  void rename(const std::string& from, const std::string& to);
  void remove(const std::string& name);
  bool has_changes() const { return !changes_.objects.empty() || !changes_.files.empty(); }
  Changes take_changes() { return std::exchange(changes_, {}); }

  // Starts the delay of each leaving object that no broken file may declare, and removes those whose delay is over.
  // Returns when the next one is.
  std::optional<Instant> settle(Instant now, Duration delay);
  // Stops every delay, for a time in which it is not known what the files are. settle() starts them anew.
  void suspend_removals();
  // Does nothing unless the object is leaving.
  void remove_now(const manifests::ObjectKey& key);
  const std::map<manifests::ObjectKey, Leaving>& leaving() const { return leaving_; }
  // Whether a broken file may declare any object at all.
  bool has_unparsable_file() const;

  std::vector<std::string> file_names() const;
  bool contains(const std::string& name) const { return files_.contains(name); }
  // A file that is gone has a record for as long as its objects are leaving.
  bool has_record(const std::string& name) const { return contains(name) || leaving_by_file_.contains(name); }
  const std::string& digest(const std::string& name) const { return files_.at(name).digest; }
  FileRecord record(const std::string& name) const;
  // Includes the objects that the file defines in vain.
  manifests::Diagnostics diagnostics(const std::string& name) const;
  // The file whose definition takes over from one that is leaving; empty if there is none.
  std::string successor(const manifests::ObjectKey& key) const {
    return claims_.contains(key) ? claims_.at(key).front() : "";
  }
  // Finds those that are leaving too.
  std::optional<Definition> find(const manifests::ObjectKey& key) const;
  std::vector<manifests::ObjectKey> keys_in(const std::string& name) const;
  // Those that are not leaving.
  std::vector<Definition> all_but_pods() const;

 private:
  struct File {
    std::string digest;
    std::map<manifests::ObjectKey, manifests::Object> objects;
    std::vector<std::string> restored_as_shadowed;
    manifests::ManifestFile last_read;  // Without its objects.

    bool is_unparsable() const;
  };

  void claim(const manifests::ObjectKey& key, const std::string& name, const std::set<std::string>& vanished);
  void unclaim(manifests::Object object, const std::string& name);
  void add_leaving(manifests::Object object, const std::string& name);
  void mark_changed(const manifests::ObjectKey& key);

  std::map<std::string, File> files_;
  std::map<manifests::ObjectKey, std::vector<std::string>> claims_;  // The owner first.
  std::map<manifests::ObjectKey, Leaving> leaving_;
  std::map<std::string, std::set<manifests::ObjectKey>> leaving_by_file_;
  Changes changes_;
};

}  // namespace podkeeper::agent
