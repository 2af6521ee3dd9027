#include "agent/requests/volume_requests.h"

#include "agent/requests/downward_api.h"
#include "agent/requests/lasting_volumes.h"
#include "manifests/objects/failover.h"

namespace podkeeper::agent {
namespace {

using runtime::Volume;
using runtime::VolumeKind;

// Items may name one value any number of times, so a small manifest can describe gigabytes.
constexpr std::size_t kLargestFiles = 64U << 20U;

std::string relative_path(std::string_view path) { return absolute_path(path).substr(1); }

// What the volumes of one pod have in common.
struct Gathered {
  std::set<std::string> secrets;
  std::size_t bytes = 0;
  std::vector<Volume> prerequisites;  // Folders that must be there before any volume is made.
};

// The files of a configMap, secret, downwardAPI or projected volume. Of two with one path, the later counts.
class Projection {
 public:
  Projection(const Pod& pod, const PodInputs& inputs, JsonView volume, bool is_optional, Gathered& gathered)
      : pod_{pod},
        inputs_{inputs},
        gathered_{gathered},
        default_mode_{volume["defaultMode"].integer().value_or(0644)},
        is_optional_{is_optional} {}

  Result<void> add(std::string_view type, JsonView source) {
    if (type == "configMap") return add_object("ConfigMap", source);
    if (type == "secret") return add_object("Secret", source);
    if (type == "downwardAPI") return add_fields(source);
    if (type == "serviceAccountToken") add_token(source);
    for (const JsonView projected : source["sources"].items()) {
      for (const auto& [inner_type, inner] : projected.entries()) {
        if (auto added = add(inner_type, inner); !added) return added;
      }
    }
    return {};
  }

  Result<void> move_into(Volume& volume) {
    if (gathered_.bytes > kLargestFiles) return Error{"the pod's files are larger than the limit of 64 MiB"};
    // The shim has the last token, and leaves the files alone if it is asked only for their memory.
    if (lacks_tokens_ && pod_.has_run_under_this_shim()) volume.kind = VolumeKind::kMemory;
    for (auto& [path, file] : files_) volume.files.push_back(std::move(file));
    return {};
  }

 private:
  void put(std::string_view path, const std::string& content, JsonView mode) {
    gathered_.bytes += path.size() + content.size();
    if (gathered_.bytes > kLargestFiles) return;
    const std::string normal = relative_path(path);
    files_[normal] = {normal, content, static_cast<unsigned>(mode.integer().value_or(default_mode_))};
  }

  void add_token(JsonView source) {
    if (!pod_.live.tokens) return void(lacks_tokens_ = true);
    const auto token = std::ranges::find(*pod_.live.tokens, api::Token::terms_of(source), &api::Token::terms);
    if (token == pod_.live.tokens->end()) return;
    put(source["path"].text(), token->text, {});
    gathered_.secrets.insert(token->text);
  }

  Result<void> add_fields(JsonView source) {
    for (const JsonView item : source["items"].items()) {
      const auto value = downward_value(item, pod_, "", inputs_.node);
      if (!value) return value.error();
      put(item["path"].text(), *value, item["mode"]);
    }
    return {};
  }

  Result<void> add_object(const std::string& kind, JsonView source) {
    const ObjectKey key{kind, pod_.spec.key.ns, source[source["secretName"] ? "secretName" : "name"].string()};
    const bool optional = is_optional_ || source["optional"].is_true();
    const auto found = inputs_.config.find(key, optional);
    if (!found) return found.error();
    if (*found == nullptr) return {};
    const ConfigData& data = **found;
    for (const auto& [name, value] : data.values) {
      if (!source["items"]) put(name, value, {});
      if (key.traits().is_secret) gathered_.secrets.insert(value);
    }
    for (const JsonView item : source["items"].items()) {
      const auto value = data.values.find(item["key"].string());
      if (value == data.values.end() && !optional) return missing_key(key, data, item["key"].text());
      if (value != data.values.end()) put(item["path"].text(), value->second, item["mode"]);
    }
    return {};
  }

  const Pod& pod_;
  const PodInputs& inputs_;
  Gathered& gathered_;
  std::int64_t default_mode_;
  bool is_optional_;
  bool lacks_tokens_ = false;
  std::map<std::string, runtime::VolumeFile> files_;
};

Result<Volume> resolve_volume(JsonView written, const Pod& pod, const PodInputs& inputs, Gathered& gathered) {
  const StateDir& state = inputs.node.state;
  Volume volume{.name = written["name"].string(), .path = state.volume(pod.uid(), written["name"].string())};
  if (const JsonView host = written["hostPath"]) return resolve_host_path(std::move(volume), host, pod, state);
  if (const auto group = pod.spec_document()["securityContext"]["fsGroup"].integer())
    volume.group = static_cast<unsigned>(*group);
  if (is_claim(written)) return resolve_claim(std::move(volume), written, pod, inputs, gathered.prerequisites);
  if (const JsonView empty = written["emptyDir"]) {
    volume.kind = empty["medium"].text().empty() ? VolumeKind::kDisk : VolumeKind::kMemory;
    const std::int64_t limit = amount_of(empty["sizeLimit"]).units();
    const std::int64_t most = inputs.node.allocatable().memory;
    volume.memory_bytes = limit > 0 ? std::min(limit, most) : most;
    return volume;
  }
  volume.kind = VolumeKind::kFiles;
  for (const auto& [type, source] : written.entries()) {
    if (type == "name") continue;
    Projection projection{pod, inputs, source, pod.is_assigned() && api::is_api_access(written), gathered};
    if (const auto added = projection.add(type, source); !added) return added.error();
    if (const auto moved = projection.move_into(volume); !moved) return moved.error();
  }
  return volume;
}

// The messages leave the result out, since it may be secret.
Result<std::string> sub_path_of(JsonView mount, const Variables& variables) {
  const std::string_view expression = mount["subPathExpr"].text();
  if (expression.empty()) return relative_path(mount["subPath"].text());
  // An empty variable would mount the whole volume.
  Variables filled = variables;
  std::erase_if(filled, [](const auto& variable) { return variable.second.empty(); });
  const std::string path = expand_variables(expression, filled);
  std::string_view problem = manifests::inner_path_problem(path);
  if (path.find("$(") != std::string::npos) problem = "names a variable that has no value";
  if (!problem.empty()) return Error{"the subPathExpr " + quote(expression) + " " + std::string{problem}};
  return relative_path(path);
}

// Elsewhere a missing subPath is made as a directory, which here would stand in the way of the file when it came.
bool lacks_file(const PodVolumes& resolved, std::string_view name, const std::string& sub_path) {
  const auto volume = std::ranges::find(resolved.request.volumes, name, &Volume::name);
  if (sub_path.empty() || volume == resolved.request.volumes.end() || volume->kind != VolumeKind::kFiles) return false;
  return std::ranges::none_of(volume->files, [&](const runtime::VolumeFile& file) {
    return file.path == sub_path || file.path.starts_with(sub_path + "/");
  });
}

std::vector<JsonView> mounted_volumes(const Pod& pod) {
  std::set<std::string_view> mounted;
  for (const JsonView container : containers_of(pod.document())) {
    for (const JsonView mount : container["volumeMounts"].items()) mounted.insert(mount["name"].text());
  }
  std::vector<JsonView> volumes = pod.spec_document()["volumes"].items();
  std::erase_if(volumes, [&](JsonView volume) { return !mounted.contains(volume["name"].text()); });
  return volumes;
}

}  // namespace

PodVolumes resolve_volumes(const Pod& pod, const PodInputs& inputs, bool with_api_access) {
  PodVolumes resolved{.lacks_api_access = !with_api_access};
  Gathered gathered;
  for (const JsonView written : mounted_volumes(pod)) {
    if (!with_api_access && api::is_api_access(written)) continue;
    if (auto volume = resolve_volume(written, pod, inputs, gathered)) {
      resolved.request.volumes.push_back(std::move(*volume));
    } else if (resolved.missing.empty()) {
      resolved.missing = "volume " + quote(written["name"].text()) + ": " + volume.error().message;
    }
  }
  resolved.request.volumes.insert(resolved.request.volumes.begin(), gathered.prerequisites.begin(),
                                  gathered.prerequisites.end());
  resolved.request.secrets = {gathered.secrets.begin(), gathered.secrets.end()};
  return resolved;
}

Result<std::vector<runtime::Mount>> resolve_mounts(JsonView container, const Variables& variables, const Pod& pod,
                                                   const PodVolumes& resolved, const StateDir& state) {
  std::vector<runtime::Mount> mounts;
  for (const JsonView mount : container["volumeMounts"].items()) {
    if (resolved.lacks_api_access && api::is_api_access(mount)) continue;
    const JsonView volume = pod.spec_document()["volumes"].item_with("name", mount["name"].text());
    const auto sub_path = sub_path_of(mount, variables);
    if (!sub_path) return sub_path.error();
    if (lacks_file(resolved, mount["name"].text(), *sub_path)) {
      if (volume["configMap"]["optional"].is_true() || volume["secret"]["optional"].is_true()) continue;
      return Error{"the volume " + quote(mount["name"].text()) + " has no file for the subPath " +
                   quote(mount["subPath"].string() + mount["subPathExpr"].string())};
    }
    const auto& all = resolved.request.volumes;
    const auto found = std::ranges::find(all.rbegin(), all.rend(), mount["name"].text(), &Volume::name);
    if (is_claim(volume) && found == all.rend()) return Error{resolved.missing};
    // One whose ConfigMap has gone since is still where it was.
    const std::string source =
        found != all.rend() ? found->path : state.volume(pod.uid(), volume["name"].string()).native();
    if ((*sub_path + mount["mountPath"].string() + source).find('\0') != std::string::npos)
      return Error{"a path for the volume " + quote(mount["name"].text()) + " contains a NUL character"};
    const std::string_view recursive = mount["recursiveReadOnly"].text();
    mounts.push_back({.source = source,
                      .sub_path = *sub_path,
                      .target = absolute_path(mount["mountPath"].text()),
                      .read_only = mount["readOnly"].is_true() ||
                                   volume["persistentVolumeClaim"]["readOnly"].is_true() ||
                                   (!volume["hostPath"] && !volume["emptyDir"] && !is_claim(volume)),
                      .read_only_below = recursive == "Enabled" || recursive == "IfPossible",
                      .follows_host = mount["mountPropagation"].text() == "HostToContainer"});
  }
  return mounts;
}

std::vector<Path> shared_folders(const Pod& pod, const PodInputs& inputs) {
  std::vector<Path> folders;
  for (const JsonView written : mounted_volumes(pod)) {
    if (!is_claim(written) || written["persistentVolumeClaim"]["readOnly"].is_true()) continue;
    std::vector<Volume> ignored;
    const auto volume = resolve_claim({}, written, pod, inputs, ignored);
    if (volume && manifests::only_node_of(*bound_volume(written, pod, inputs)).empty())
      folders.emplace_back(volume->path);
  }
  return folders;
}

std::string absolute_path(std::string_view path) {
  std::string target = Path{"/./" + std::string{path}}.lexically_normal();
  if (target.size() > 1 && target.ends_with('/')) target.pop_back();
  return target;
}

std::vector<Path> mount_targets(const Pod& pod) {
  std::vector<Path> targets;
  for (const JsonView container : containers_of(pod.document())) {
    targets.emplace_back(absolute_path(container["terminationMessagePath"].text()));
    for (const JsonView mount : container["volumeMounts"].items())
      targets.emplace_back(absolute_path(mount["mountPath"].text()));
  }
  return targets;
}

}  // namespace podkeeper::agent
