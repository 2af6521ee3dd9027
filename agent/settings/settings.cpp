#include "agent/settings/settings.h"

#include "agent/settings/eviction_settings.h"
#include "agent/settings/network_settings.h"
#include "api/node/join_token.h"
#include "manifests/validation/validate.h"
#include "manifests/yaml/secrecy.h"
#include "runtime/images/reference.h"

namespace podkeeper::agent {
namespace {

using manifests::Field;

constexpr std::string_view kSchema = R"(
Settings
  apiVersion                       string
  kind                             string
  shutdownGracePeriod              Duration
  shutdownGracePeriodCriticalPods  Duration
  shutdownGracePeriodByPodPriority []Tier
  staticPodPath                    string
  recursiveManifests               boolean
  manifestRemovalDelay             Duration
  cgroupRoot                       string
  maxPods                          int32
  podPidsLimit                     int64
  containerLogMaxSize              Quantity
  containerLogMaxFiles             int32
  podLogsDir                       string
  crashLoopBackOff                 BackOff
  hostImages                       map:HostImage
  insecureRegistries               []string
  imageMinimumGCAge                Duration
  systemReserved                   Reserve
  kubeReserved                     Reserve
  evictionHard                     Thresholds
  evictionSoft                     Thresholds
  evictionSoftGracePeriod          map:Duration
  evictionMaxPodGracePeriod        int32
  evictionPressureTransitionPeriod Duration
  metricsBindAddress               string
  join                             SecretText
  sharedVolumeRoot                 string
  listen                           string
  etcd                             []string
  etcdCAFile                       string
  etcdCertFile                     string
  etcdKeyFile                      string
  nodeCertificateLifetime          Duration
  auditLogMaxSize                  Quantity
  nodeMonitorGracePeriod           Duration
  podEvictionTimeout               Duration
  statefulFailoverAfter            string
  nodeIP                           string
  clusterCIDR                      string
  nodeCIDRMaskSize                 int32
  serviceClusterIPRange            string
  clusterDomain                    string
  nodeNetworkEncryption            string    one-of=wireguard|none
  rebootCommand                    []string
  rebootWindow                     string
  backupRepository                 SecretText
  backupPasswordFile               string
  backupEnvironmentFile            string
  backupSchedule                   string
  backupKeep                       Keep
  clusterBackupRepository          SecretText
  clusterBackupPasswordFile        string
  clusterDNS                       []string  ignored
Tier
  priority                         int32     required
  shutdownGracePeriodSeconds       int64     required
Keep
  last                             int32
  hourly                           int32
  daily                            int32
  weekly                           int32
  monthly                          int32
  yearly                           int32
BackOff
  maxContainerRestartPeriod        Duration
HostImage
  command                          []string
  args                             []string
  env                              map:string
  workingDir                       string
  user                             IntOrString
  stopSignal                       Signal
Thresholds
  memory.available                 IntOrString
  nodefs.available                 IntOrString
  nodefs.inodesFree                IntOrString
  imagefs.available                IntOrString  ignored
  imagefs.inodesFree               IntOrString  ignored
  pid.available                    IntOrString  ignored
Reserve
  cpu                              Quantity
  memory                           Quantity
  ephemeral-storage                Quantity
  pid                              Quantity  ignored
)";

constexpr std::int64_t kCriticalPriority = 2'000'000'000;
constexpr std::int64_t kSmallestLogFile = 256;
constexpr std::int64_t kSmallestAuditLog = 256 << 10;

// As for the kubelet, zero is the same as unset.
Duration period(const Field& field) { return parse_duration(field.text()).value_or(0s); }

shutdown::Policy read_tiers(const Field& list) {
  shutdown::Policy policy{.budget = 0s};
  std::set<std::int64_t> seen;
  for (const Field& tier : list.items()) {
    const Field seconds = tier["shutdownGracePeriodSeconds"];
    const std::int64_t priority = tier["priority"].integer().value_or(0);
    seconds.require_range(0, INT64_MAX);
    if (!seen.insert(priority).second) tier["priority"].error(std::to_string(priority) + " is used twice");
    policy.tiers.push_back({priority, clamped_seconds(seconds.integer().value_or(0))});
    policy.budget += policy.tiers.back().period;
    if (policy.budget > kLongestPeriod) {
      list.error("must add up to less than a year");
      break;
    }
  }
  std::ranges::sort(policy.tiers, {}, &shutdown::TierSetting::priority);
  return policy;
}

shutdown::Policy read_shutdown_policy(const Field& root) {
  const Field total = root["shutdownGracePeriod"];
  const Field critical = root["shutdownGracePeriodCriticalPods"];
  const Field list = root["shutdownGracePeriodByPodPriority"];
  shutdown::Policy policy;
  if (list) {
    policy = read_tiers(list);
    for (const Field& other : {total, critical}) {
      if (period(other) > 0s) other.error("cannot be given with shutdownGracePeriodByPodPriority");
    }
  } else {
    if (period(total) > 0s) policy.budget = period(total);
    if (total && period(total) == 0s) total.warn("zero does not turn node shutdown off; the default of 120s applies");
    if (period(critical) > policy.budget)
      critical.error("is longer than shutdownGracePeriod, which is " + format_duration(policy.budget));
    if (period(critical) > 0s)
      policy.tiers = {{0, policy.budget - period(critical)}, {kCriticalPriority, period(critical)}};
  }
  if (policy.budget < shutdown::kSmallestBudget) {
    (list ? list : total)
        .error("must come to at least 3s: two between SIGTERM and SIGKILL, and one to record the result");
  }
  return policy;
}

HostImages read_host_images(const Field& entries) {
  HostImages images;
  for (const Field& entry : entries.children()) {
    HostImage image{.command = entry["command"].strings(),
                    .args = entry["args"].strings(),
                    .working_dir = entry["workingDir"].string(),
                    .user = entry["user"].spelling(),
                    .stop_signal = entry["stopSignal"].string()};
    for (const Field& variable : entry["env"].children()) {
      variable.check(variable.key(), manifests::variable_name_problem(variable.key()));
      image.environment.emplace(variable.key(), variable.text());
    }
    if (const auto id = parse_integer(image.user); id && (*id < 0 || *id > INT32_MAX))
      entry["user"].error("must be a name, or a number from 0 to 2147483647");
    if (image.user.find(':') != std::string::npos) entry["user"].error("takes no group; set runAsGroup in the pod");
    if (entry.key() == "host") entry.error("is built in, and cannot be changed");
    if (!images.add(entry.key(), std::move(image))) entry.error("is another spelling of an image before it");
  }
  return images;
}

void read_image_values(const Field& root, Settings& settings) {
  settings.host_images = read_host_images(root["hostImages"]);
  for (const Field& registry : root["insecureRegistries"].items()) {
    if (!runtime::is_registry_name(registry.text()))
      registry.error(registry.quoted(registry.text()) +
                     " must be a registry as images name it, like registry.example:5000");
    settings.insecure_registries.emplace(registry.text());
  }
  if (const Field age = root["imageMinimumGCAge"]) settings.image_minimum_age = period(age);
}

void read_log_values(const Field& root, Settings& settings) {
  root["containerLogMaxFiles"].require_range(2, INT64_MAX);
  settings.log_max_files = static_cast<int>(root["containerLogMaxFiles"].integer().value_or(settings.log_max_files));
  if (const auto size = manifests::Quantity::parse(root["containerLogMaxSize"].text())) {
    settings.log_max_bytes = size->units();
    if (settings.log_max_bytes < kSmallestLogFile)
      root["containerLogMaxSize"].error("must be at least 256 bytes; write it like 10Mi");
  }
  if (const Field folder = root["podLogsDir"]; !folder.text().empty()) {
    settings.pod_logs = folder.text() == "none" ? "" : folder.text();
    if (folder.text() != "none" && !folder.text().starts_with('/')) folder.error("must be an absolute path, or none");
  }
}

Resources read_reserve(const Field& reserve) {
  for (const Field& amount : reserve.children()) manifests::check_not_negative(amount);
  return Resources{}.at_least(Resources::of(reserve));
}

void read_metrics_address(const Field& address, Settings& settings) {
  const std::string_view text = address.text();
  if (text.empty()) return;
  const auto parsed = api::parse_address(text);
  if (!parsed || !manifests::ip_address_problem(parsed->host).empty())
    return address.error(address.quoted(text) + " must be an IP address and a port, like 127.0.0.1:10249");
  settings.metrics_host = parsed->host;
  settings.metrics_port = parsed->port;
}

api::EtcdSettings read_etcd(const Field& root) {
  api::EtcdSettings etcd;
  for (const auto& [name, path] :
       {std::pair{"etcdCAFile", &etcd.authority_file}, std::pair{"etcdCertFile", &etcd.certificate_file},
        std::pair{"etcdKeyFile", &etcd.key_file}}) {
    *path = root[name].text();
    if (!path->empty() && path->is_relative()) root[name].error("must be an absolute path");
  }
  if (etcd.certificate_file.empty() != etcd.key_file.empty())
    root[etcd.key_file.empty() ? "etcdCertFile" : "etcdKeyFile"].error("needs both etcdCertFile and etcdKeyFile");
  for (const Field& url : root["etcd"].items()) {
    if (url.text().find_first_of("@ ") != std::string_view::npos)
      url.error("must be the URL of one member, with no user or password, like https://10.0.0.1:2379");
    if (const auto added = etcd.add_member(url.text()); !added) url.error(added.error().message);
  }
  return etcd;
}

void read_cluster_values(const Field& root, Settings& settings) {
  settings.join_token = trim(root["join"].text());
  if (const auto token = api::JoinToken::parse(settings.join_token); !token && !settings.join_token.empty())
    root["join"].error(token.error().message);
  settings.etcd = read_etcd(root);
  settings.shared_volume_root = root["sharedVolumeRoot"].text();
  if (!settings.shared_volume_root.empty() &&
      (settings.shared_volume_root.is_relative() ||
       !manifests::host_path_problem(settings.shared_volume_root.native()).empty()))
    root["sharedVolumeRoot"].error("must be an absolute path, without ..");
  if (const Field address = root["listen"]; !address.text().empty()) {
    settings.listen = api::parse_address(address.text());
    if (!settings.listen)
      address.error(address.quoted(address.text()) + " must be an address and a port, like 0.0.0.0:7443");
  }
  for (const auto& [name, value] : {std::pair{"nodeMonitorGracePeriod", &settings.node_grace},
                                    std::pair{"nodeCertificateLifetime", &settings.node_certificate_lifetime}}) {
    if (root[name]) *value = period(root[name]);
    if (*value < 2s) root[name].error("must be at least 2s");
  }
  if (const auto size = manifests::Quantity::parse(root["auditLogMaxSize"].text())) {
    settings.audit_log_bytes = size->units();
    if (size->negative() || (size->units() > 0 && size->units() < kSmallestAuditLog))
      root["auditLogMaxSize"].error("must be 0, or at least 256Ki; write it like 50Mi");
  }
  if (const Field timeout = root["podEvictionTimeout"]) settings.eviction_timeout = period(timeout);
  if (const Field lease = root["statefulFailoverAfter"]; lease && lease.text() != "never") {
    settings.failover_after = period(lease);
    if (const Duration shortest = 1s + settings.node_grace * 3 / 4; period(lease) < shortest) {
      lease.error("must be never, or a duration of at least " + format_duration(shortest) +
                  ": a second of grace, and three renewals");
    }
  }
}

// A `join:TOKEN` that is indented continues the setting above it, whose value would then be shown in many places.
void refuse_stray_tokens(const Field& field) {
  if (field.key() != "join" &&
      (manifests::has_join_token(field.text()) || field.text().find(" join:") != std::string_view::npos))
    field.error("holds a join token; write `join: TOKEN` at the start of a line of its own");
  for (const Field& item : field.items()) refuse_stray_tokens(item);
  for (const Field& child : field.children()) refuse_stray_tokens(child);
}

Settings read_values(const Field& root) {
  refuse_stray_tokens(root);
  Settings settings{.shutdown = read_shutdown_policy(root), .cgroup_root = root["cgroupRoot"].string()};
  if (const Field path = root["staticPodPath"]; !path.text().empty()) {
    settings.manifests = path.text();
    settings.names_manifests = true;
    if (settings.manifests.is_relative()) path.error("must be an absolute path");
  }
  settings.recursive_manifests = root["recursiveManifests"].is_true();
  if (const Field delay = root["manifestRemovalDelay"]) settings.removal_delay = period(delay);
  root["maxPods"].require_range(1, INT64_MAX);
  settings.max_pods = root["maxPods"].integer().value_or(settings.max_pods);
  settings.pids_limit = root["podPidsLimit"].integer();
  read_log_values(root, settings);
  if (const Field longest = root["crashLoopBackOff"]["maxContainerRestartPeriod"]) {
    settings.longest_back_off = period(longest);
    if (period(longest) < 1s || period(longest) > 300s) longest.error("must be between 1s and 300s");
  }
  read_image_values(root, settings);
  settings.reserved = read_reserve(root["systemReserved"]) + read_reserve(root["kubeReserved"]);
  settings.eviction = read_eviction_policy(root);
  read_metrics_address(root["metricsBindAddress"], settings);
  read_cluster_values(root, settings);
  settings.network = read_network_settings(root);
  settings.maintenance = read_maintenance_settings(root);
  settings.node_address = root["nodeIP"].text();
  if (root["nodeIP"] && Ipv4::parse(settings.node_address).value_or(Ipv4{}) == Ipv4{})
    root["nodeIP"].error(root.quoted(settings.node_address) + " must be an IPv4 address of this host");
  return settings;
}

}  // namespace

SettingsFile parse_settings(std::string bytes) {
  SettingsFile file{.bytes = std::move(bytes)};
  const auto documents = manifests::read_yaml(file.bytes, file.diagnostics);
  if (documents.size() > 1)
    file.diagnostics.push_back({.line = documents[1].source.line, .message = "settings must be one document"});
  if (documents.empty()) return file;

  const manifests::Schema schema = manifests::parse_schema(kSchema);
  const manifests::Document& written = documents.front();
  const json::value normal = conform(Field{written.value, written.source, file.diagnostics}, schema, "Settings");
  const Field root{normal, written.source, file.diagnostics};
  report_unsupported(root, schema, "Settings");
  Settings settings = read_values(root);
  if (!has_errors(file.diagnostics)) file.settings = std::move(settings);
  std::ranges::stable_sort(file.diagnostics, {}, &manifests::Diagnostic::line);
  return file;
}

SettingsFile read_settings(const Path& path) {
  auto bytes = manifests::read_trusted_file(path);
  if (bytes) return parse_settings(std::move(*bytes));
  if (bytes.error().is_errno(ENOENT) && path == kDefaultSettingsFile) return {};
  // The package's file is the service's, and is closed to other users.
  if (bytes.error().is_errno(EACCES) && path == kDefaultSettingsFile && ::geteuid() != 0) {
    return {.diagnostics = {{.severity = manifests::Severity::kWarning,
                             .message = "is closed to this user, so the defaults apply; --config names another file"}}};
  }
  return {.diagnostics = {{.message = bytes.error().message}}};
}

std::vector<Path> exposed_secrets(const Path& path, const SettingsFile& file) {
  const MaintenanceSettings& maintenance = file.settings.maintenance;
  std::vector<Path> files{file.settings.etcd.key_file, maintenance.volumes.password_file,
                          maintenance.cluster.password_file, maintenance.backup_environment_file};
  if (manifests::has_join_token(file.bytes)) files.push_back(path);
  std::erase_if(files, std::not_fn(manifests::is_readable_by_all));
  return files;
}

}  // namespace podkeeper::agent
