#include "runtime/sandbox/file_volume.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/time.h"

namespace podkeeper::runtime {
namespace {

Result<void> write_version(const Path& directory, const Volume& volume) {
  if (auto made = make_directories(directory, 0755); !made) return made;
  for (const VolumeFile& file : volume.files) {
    const Path path = directory / file.path;
    if (auto made = make_directories(path.parent_path(), 0755); !made) return made;
    const auto opened = open_file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    if (!opened) return opened.error();
    if (auto written = write_all(opened->get(), path, file.content); !written) return written;
    // The group comes from the volume's set-group-ID directory.
    if (::fchmod(opened->get(), file.mode | (volume.group ? 0440U : 0U)) != 0) return os_error("set the mode of", path);
  }
  return {};
}

}  // namespace

Result<void> FileVolume::write(const Volume& volume) {
  if (!current_.empty() && volume.files == files_) return {};
  const Path root = volume.path;
  const std::string version = ".." + std::to_string(wall_now().time_since_epoch().count());
  versions_.insert(version);
  std::set<std::string> names;
  for (const VolumeFile& file : volume.files) names.insert(*Path{file.path}.begin());

  Result<void> written = write_version(root / version, volume);
  if (written) written = publish(root, version, names);
  if (written) files_ = volume.files;
  std::erase_if(versions_, [&](const std::string& old) {
    if (old == current_ || std::ranges::any_of(pins_, [&](const auto& pin) { return pin.second == old; })) return false;
    return static_cast<bool>(remove_tree(root / old));
  });
  return written;
}

Result<void> FileVolume::publish(const Path& root, const std::string& version, const std::set<std::string>& names) {
  const Path draft = root / "..data_tmp";
  ::unlink(draft.c_str());
  if (::symlink(version.c_str(), draft.c_str()) != 0 || ::rename(draft.c_str(), (root / "..data").c_str()) != 0)
    return os_error("replace", root / "..data");
  current_ = version;
  for (const std::string& name : std::exchange(names_, names)) {
    if (!names.contains(name)) ::unlink((root / name).c_str());
  }
  for (const std::string& name : names) {
    if (::symlink(("..data/" + name).c_str(), (root / name).c_str()) != 0 && errno != EEXIST)
      return os_error("create", root / name);
  }
  return {};
}

}  // namespace podkeeper::runtime
