// What a container may see and do, as the agent describes it to the shim.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace podkeeper::runtime {

struct VolumeFile {
  std::string path;  // Relative, and without "..".
  std::string content;
  unsigned mode = 0;

  bool operator==(const VolumeFile&) const = default;

  static void fields(auto& self, auto visit) {
    visit("path", self.path);
    visit("content", self.content);
    visit("mode", self.mode);
  }
};

// The numbers are part of the protocol.
enum class VolumeKind : std::uint8_t { kHostPath = 0, kDisk = 1, kMemory = 2, kFiles = 3 };

// Keeps a pod from starting on an empty folder while the disk that has its data is not mounted.
struct FolderGuard {
  std::string folder;
  std::string record;  // The file in which this node remembers how the folder was used.
  // The owner of its data, such as the uid of a StatefulSet. Once that has used the folder, it is never made anew.
  // Without one, the folder is only kept from being made under a mount point.
  std::string owner;
  bool was_used = false;  // The cluster says so, even if this node has no record.
  // For a StatefulSet: a file that names the folder which the set last had at the same mount path.
  std::string last_folder_file;

  static void fields(auto& self, auto visit) {
    visit("folder", self.folder);
    visit("record", self.record);
    visit("owner", self.owner);
    visit("wasUsed", self.was_used);
    visit("lastFolderFile", self.last_folder_file);
  }
};

// When the files that a claim holds already are given to its group. The numbers are part of the protocol.
enum class GroupChange : std::uint8_t { kNever = 0, kOnRootMismatch = 1, kAlways = 2 };

struct Volume {
  std::string name;
  VolumeKind kind = VolumeKind::kHostPath;
  std::string path;
  unsigned host_file_type = 0;  // S_IFDIR and so on; 0 for any.
  bool create_on_host = false;
  std::int64_t memory_bytes = 0;
  bool is_sticky = false;
  bool is_data_only = false;      // In memory: nothing in it can be executed.
  std::optional<unsigned> group;  // Owns the files that are made in it, and may use them.
  GroupChange group_change = GroupChange::kNever;
  std::vector<FolderGuard> guards;
  std::vector<VolumeFile> files;

  // Whether it is a hostPath or a claim, and so may be on any disk or file server.
  bool outlives_pod() const { return kind == VolumeKind::kHostPath || !guards.empty(); }

  static void fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("kind", self.kind);
    visit("path", self.path);
    visit("hostFileType", self.host_file_type);
    visit("createOnHost", self.create_on_host);
    visit("memoryBytes", self.memory_bytes);
    visit("isSticky", self.is_sticky);
    visit("isDataOnly", self.is_data_only);
    visit("group", self.group);
    visit("groupChange", self.group_change);
    visit("guards", self.guards);
    visit("files", self.files);
  }
};

struct Mount {
  std::string source;
  std::string sub_path;  // Within the source, which it cannot leave; made as a directory if absent.
  std::string target;    // Absolute and normal.
  bool read_only = false;
  bool read_only_below = false;  // The mounts under it too.
  bool follows_host = false;     // It sees what the host mounts under it later.

  bool holds(const std::string& path) const { return (path + "/").starts_with(target + "/"); }

  static void fields(auto& self, auto visit) {
    visit("source", self.source);
    visit("subPath", self.sub_path);
    visit("target", self.target);
    visit("readOnly", self.read_only);
    visit("readOnlyBelow", self.read_only_below);
    visit("followsHost", self.follows_host);
  }
};

// A file of ours that a container sees in place of the host's, such as /etc/resolv.conf.
struct FileOverride {
  std::string source;  // Where the shim keeps it.
  std::string target;
  std::string content;

  bool operator==(const FileOverride&) const = default;

  static void fields(auto& self, auto visit) {
    visit("source", self.source);
    visit("target", self.target);
    visit("content", self.content);
  }
};

// The folders of a bundle. A volume is in the second under the path that it has in the container.
inline constexpr const char* kBundleRoot = "root";
inline constexpr const char* kBundleVolumes = "volumes";

// For a container that has an image. The shim has no JSON library, so the agent writes what it can of crun's files.
struct ImageSpec {
  std::string folder;                     // In the store.
  std::string layer;                      // A folder for what this run changes.
  std::string config;                     // An OCI configuration without its process and its mounts.
  std::string process;                    // Without its arguments and environment.
  std::vector<std::string> file_systems;  // The first mounts, as OCI has them,
  std::vector<Mount> binds;               // and the rest, of which the source, the target and `read_only` count.
  bool has_all_devices = false;
  std::vector<std::string> writable;  // Folders that stay so under a read-only root.
  bool shares_processes = false;  // It joins the pod's PID namespace, in place of the new one that `config` asks for.

  static void fields(auto& self, auto visit) {
    visit("folder", self.folder);
    visit("layer", self.layer);
    visit("config", self.config);
    visit("process", self.process);
    visit("fileSystems", self.file_systems);
    visit("binds", self.binds);
    visit("hasAllDevices", self.has_all_devices);
    visit("writable", self.writable);
    visit("sharesProcesses", self.shares_processes);
  }
};

struct SandboxSpec {
  std::vector<Mount> mounts;
  bool read_only_root = false;
  std::vector<std::string> copy_on_write;  // Directories whose changes stay in the container, in memory.
  std::string scratch;                     // Where that memory is mounted.
  std::string working_dir;                 // Made if it lies in a volume,
  bool make_working_dir = false;           // or else, like a mount point, if this is set.
  // The file for the termination message. It is left out where it cannot be mounted.
  std::optional<Mount> message;
  std::vector<FileOverride> file_overrides;
  std::optional<ImageSpec> image;  // With one, the scratch folder is its bundle, and crun makes its mounts.

  std::vector<Mount> mounts_and_message() const {
    std::vector<Mount> all = mounts;
    if (message) all.push_back(*message);
    return all;
  }
  bool is_message(const Mount& mount) const { return message && mount.source == message->source; }

  static void fields(auto& self, auto visit) {
    visit("mounts", self.mounts);
    visit("readOnlyRoot", self.read_only_root);
    visit("copyOnWrite", self.copy_on_write);
    visit("scratch", self.scratch);
    visit("workingDir", self.working_dir);
    visit("makeWorkingDir", self.make_working_dir);
    visit("message", self.message);
    visit("covers", self.file_overrides);
    visit("image", self.image);
  }
};

// What is left out comes from the host's /etc/passwd and /etc/group. With nothing given, they are the shim's own.
struct Credentials {
  std::string user;  // A name or a number.
  std::optional<unsigned> group;
  std::vector<unsigned> groups;
  bool only_these_groups = false;

  static void fields(auto& self, auto visit) {
    visit("user", self.user);
    visit("group", self.group);
    visit("groups", self.groups);
    visit("onlyTheseGroups", self.only_these_groups);
  }
};

// Capabilities are bit masks.
struct Privileges {
  std::optional<std::uint64_t> capabilities;  // Absent for all that the shim has.
  std::uint64_t ambient_capabilities = 0;     // Those that a user other than root holds.
  bool no_escalation = false;
  int oom_score_adj = 0;

  static void fields(auto& self, auto visit) {
    visit("capabilities", self.capabilities);
    visit("ambientCapabilities", self.ambient_capabilities);
    visit("noEscalation", self.no_escalation);
    visit("oomScoreAdj", self.oom_score_adj);
  }
};

}  // namespace podkeeper::runtime
