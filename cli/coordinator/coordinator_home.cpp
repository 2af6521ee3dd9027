#include "cli/coordinator/coordinator_home.h"

#include <fcntl.h>
#include <sys/file.h>

#include <fmt/core.h>

#include "agent/cluster/membership.h"
#include "base/base64.h"
#include "base/json_fields.h"
#include "base/os/host.h"
#include "base/os/log.h"
#include "base/os/state_file.h"
#include "coordinator/auth/authority.h"
#include "coordinator/kinds/all.h"
#include "coordinator/rules/api_access.h"
#include "coordinator/store/database.h"

namespace podkeeper::cli {
namespace {

// Every machine has a database from the moment that the package is installed, and most hold only what the coordinator
// itself has made.
bool is_in_use(const coordinator::Snapshot& cluster) {
  std::set<manifests::ObjectKey> own{coordinator::authority_key()};
  for (const JsonView object : coordinator::built_in_objects()) own.insert(manifests::ObjectKey::of(object));
  int nodes = 0;
  return std::ranges::any_of(cluster.documents, [&](const json::value& document) {
    const coordinator::StoredObjectPtr object = coordinator::make_object(document, {});
    if (if_a<coordinator::Node>(object.get()) != nullptr) return ++nodes > 1;
    if (if_a<coordinator::Lease>(object.get()) != nullptr) return object->key.ns != coordinator::kLeaseNamespace;
    if (if_a<coordinator::Credential>(object.get()) != nullptr) return false;
    if (coordinator::is_provided_for_api_access(object->key)) return false;
    if (const auto* slice = if_a<coordinator::EndpointSlice>(object.get()))
      return slice->service() != api::api_service_key();
    return !own.contains(object->key) && object->kind.use != manifests::Use::kServerMade && !object->is_mirror();
  });
}

std::string served_pin(const agent::StateDir& state) { return decode_base64(read_file(state.own_pin()).value_or("")); }

std::string folder_of(const agent::StateDir& state) { return state.database().parent_path(); }
Error wrong_cluster(std::string message) { return {std::move(message), ErrorKind::kWrongCluster}; }
Path revision_file(const agent::StateDir& state) { return state.root / "coordinator.revision"; }

}  // namespace

Result<UniqueFd> lock_coordinator_folder(const agent::StateDir& state) {
  const Path folder = state.database().parent_path();
  // A user who no longer wants the cluster says so by moving the whole folder away.
  if (!path_exists(folder)) ::unlink(revision_file(state).c_str());
  const auto made = make_directories(folder);
  auto lock = made ? open_file(folder, O_RDONLY | O_DIRECTORY) : made.error();
  if (lock && ::flock(lock->get(), LOCK_EX | LOCK_NB) != 0)
    return Error{"another coordinator is using " + folder.native() + "; stop it, or choose another --state-dir",
                 ErrorKind::kInUse};
  return lock;
}

Result<ExpectedCluster> ExpectedCluster::of(const agent::StateDir& state, const agent::Settings& settings) {
  const auto membership = agent::Membership::load(state);
  if (!membership) return membership.error();
  if (*membership)
    return ExpectedCluster{decode_base64((*membership)->pin),
                           "has joined (to leave it, remove the setting join and " + state.membership().native() + ")"};
  if (const auto token = api::JoinToken::parse(settings.join_token))
    return ExpectedCluster{token->pin, "has a token for (to leave it, remove the setting join)"};
  if (const auto access = read_state_file(state.coordinator_access()))
    return ExpectedCluster{decode_base64(JsonView{*access}["pin"].text()),
                           "served before (to leave it, remove " + folder_of(state) + ")"};
  const std::string place = state.database().native() + " (to leave it, remove its folder)";
  std::error_code unknown;
  if (!path_exists(state.database()) || is_empty(state.database(), unknown))
    return ExpectedCluster{served_pin(state), "kept in " + place};
  const auto database = coordinator::open_sqlite(state.database());
  const auto cluster = database ? (*database)->load() : database.error();
  if (!cluster) return cluster.error();
  if (!is_in_use(*cluster)) return ExpectedCluster{};
  const auto authority = coordinator::Authority::in(*cluster);
  if (!authority) return authority.error();
  return ExpectedCluster{authority->pin(), "keeps in " + place};
}

Result<void> ExpectedCluster::check(const std::string& pin_in_etcd) const {
  if (pin.empty() || pin == pin_in_etcd) return {};
  if (!pin_in_etcd.empty()) return wrong_cluster("etcd holds another cluster than the one that this machine " + reason);
  return wrong_cluster("etcd is empty, and lacks the cluster that this machine " + reason +
                       "; put that there with `podkeeper backup` and `podkeeper restore`");
}

Result<void> check_own_database(const agent::StateDir& state, JsonView authority) {
  const std::string pin = served_pin(state);
  const auto found = coordinator::Authority::of(authority);
  const bool has_served = !pin.empty() || !read_file(revision_file(state)).value_or("").empty();
  if (found ? pin.empty() || found->pin() == pin : !has_served) return {};
  const char* problem = found ? "holds another cluster than the one that this machine has served"
                              : "is missing or empty, though this machine has served a cluster from it";
  return wrong_cluster(fmt::format(
      "{} {}, so no coordinator runs, and nothing has been stopped. Put the file back; or move {} away, and then "
      "either "
      "restore a backup or start afresh, which stops the cluster's pods and gives StatefulSets new, empty volumes",
      state.database().native(), problem, folder_of(state)));
}

Result<void> check_never_used_etcd(const agent::StateDir& state) {
  if (!path_exists(state.coordinator_access())) return {};
  const std::string remedy = "set it again, or, if this is to be the only coordinator, move " + folder_of(state) +
                             " away and restore a backup";
  return wrong_cluster("this machine's cluster is in etcd, and no etcd is set, so it runs no coordinator; " + remedy);
}

void forget_served_cluster(const agent::StateDir& state) {
  for (const Path& path : {state.coordinator_access(), state.known_coordinators(), state.own_pin()})
    ::unlink(path.c_str());
}

Result<std::string> machine_name(const agent::StateDir& state) {
  if (path_exists(state.machine_name())) return read_file(state.machine_name());
  const std::string name = random_uuid();
  if (const auto saved = write_durably(state.machine_name(), name); !saved) return saved.error();
  return name;
}

Result<void> remember_cluster(const agent::StateDir& state, const std::string& pin, const api::Credentials& access,
                              const api::Address& own) {
  // This file only guards against a mistake, and is not worth failing for on a full disk.
  if (read_file(state.own_pin()).value_or("") != encode_base64(pin))
    std::ignore = write_durably(state.own_pin(), encode_base64(pin));
  if (access.key.empty()) return {};
  const agent::Membership record{
      .address = own.authority(), .pin = encode_base64(pin), .key = access.key, .certificate = access.certificate};
  const auto saved = write_durably(state.coordinator_access(), state_file_text(to_json(record)));
  return path_exists(state.coordinator_access()) ? Result<void>{} : saved;
}

LastRevision::LastRevision(const agent::StateDir& state, bool is_in_etcd)
    : state_{state}, is_in_etcd_{is_in_etcd}, file_{open_file(revision_file(state), O_WRONLY | O_CREAT)} {
  const std::string text = read_file(revision_file(state)).value_or("");
  if (const auto parts = split(trim(text), ' '); parts.size() >= 2) {
    history_ = parts.front();
    revision_ = parse_integer(parts.back()).value_or(0);
  }
}

Result<void> LastRevision::check(JsonView authority, std::int64_t revision) const {
  if (authority["metadata"]["uid"].text() != history_ || revision >= revision_) return {};
  const std::string database = state_.database();
  const std::string remedy =
      is_in_etcd_ ? "Stop every coordinator, empty etcd, and restore a backup"
                  : fmt::format("Put {0} and {0}-wal back as they were; or move {1} away, and restore a backup",
                                database, folder_of(state_));
  return wrong_cluster(fmt::format(
      "{} has gone back in time, from revision {} to {}, and lacks writes that were acknowledged; so no coordinator "
      "runs, and nothing has been stopped. {}. If you have no later one, first make one of what is left, with "
      "`podkeeper backup FILE`",
      is_in_etcd_ ? "etcd" : database, revision_, revision, remedy));
}

// It is written in place and at one length, so that it needs no room on a full disk.
void LastRevision::note(const std::string& history, std::int64_t revision) {
  if (history == history_ && revision <= revision_) return;
  history_ = history;
  revision_ = revision;
  const std::string text = fmt::format("{} {:20}\n", history, revision);
  const bool is_written = file_ && ::pwrite(file_->get(), text.data(), text.size(), 0) == std::ssize(text);
  if (!is_written && !std::exchange(has_warned_, true))
    log::warn(revision_file(state_).native() +
              " cannot be written, so a store that lost its latest writes would go unnoticed");
}

KnownCoordinators::KnownCoordinators(const agent::StateDir& state)
    : file_{open_file(state.known_coordinators(), O_WRONLY | O_CREAT)} {
  const std::string text = read_file(state.known_coordinators()).value_or("");
  for (const std::string_view address : words(text)) addresses_.emplace_back(address);
}

// It is written in place, since the folder is root's. A reader that sees half of it only tries an address in vain.
void KnownCoordinators::note(const std::vector<std::string>& addresses) {
  if (std::exchange(addresses_, agent::with_earlier(addresses, addresses_)) == addresses_) return;
  const std::string text = join(addresses_, "\n") + "\n";
  if (!file_ || ::pwrite(file_->get(), text.data(), text.size(), 0) != std::ssize(text) ||
      ::ftruncate(file_->get(), std::ssize(text)) != 0)
    log::warn("the addresses of the other coordinators could not be written down");
}

}  // namespace podkeeper::cli
