#include "cli/coordinator_home.h"

#include <fcntl.h>
#include <sys/file.h>

#include "agent/membership.h"
#include "base/base64.h"
#include "base/host.h"
#include "base/json_fields.h"
#include "base/log.h"
#include "base/state_file.h"
#include "coordinator/authority.h"

namespace podkeeper::cli {
namespace {

// Every machine has a database from the moment that the package is installed, and most have never used it.
bool is_in_use(const coordinator::Database::Snapshot& cluster) {
  int nodes = 0;
  return std::ranges::any_of(cluster.documents, [&](JsonView object) {
    const std::string_view kind = object["kind"].text();
    if (kind == "Pod") return !object["metadata"]["annotations"][api::kMirrorAnnotation];
    return (kind == "Node" && ++nodes > 1) || kind.ends_with("Set") || kind.starts_with("PersistentVolume");
  });
}

}  // namespace

Result<UniqueFd> lock_coordinator_folder(const agent::StateDir& state) {
  const Path folder = state.database().parent_path();
  const auto made = make_directories(folder);
  auto lock = made ? open_file(folder, O_RDONLY | O_DIRECTORY) : made.error();
  if (lock && ::flock(lock->get(), LOCK_EX | LOCK_NB) != 0)
    return Error{"another coordinator is using " + folder.native() + "; stop it, or choose another --state-dir", EBUSY};
  return lock;
}

Result<Allegiance> Allegiance::of(const agent::StateDir& state, const agent::Settings& settings) {
  const auto membership = agent::Membership::load(state);
  if (!membership) return membership.error();
  if (*membership)
    return Allegiance{decode_base64((*membership)->pin),
                      "has joined (to leave it, remove the setting join and " + state.membership().native() + ")"};
  if (const auto token = api::JoinToken::parse(settings.join_token))
    return Allegiance{token->pin, "has a token for (to leave it, remove the setting join)"};
  if (const auto access = read_state_file(state.coordinator_access()))
    return Allegiance{decode_base64(JsonView{*access}["pin"].text()),
                      "served before (to leave it, remove " + state.database().parent_path().native() + ")"};
  if (!path_exists(state.database())) return Allegiance{};
  const auto database = coordinator::open_sqlite(state.database());
  const auto cluster = database ? (*database)->load() : database.error();
  if (!cluster) return cluster.error();
  if (!is_in_use(*cluster)) return Allegiance{};
  const auto authority = coordinator::Authority::in(*cluster);
  if (!authority) return authority.error();
  return Allegiance{authority->pin(), "keeps in " + state.database().native() + " (to leave it, remove its folder)"};
}

Result<void> Allegiance::check(const std::string& pin_in_etcd) const {
  if (pin.empty() || pin == pin_in_etcd) return {};
  if (!pin_in_etcd.empty())
    return Error{"etcd holds another cluster than the one that this machine " + reason, kWrongCluster};
  return Error{"etcd is empty, and lacks the cluster that this machine " + reason +
                   "; put that there with `podkeeper backup` and `podkeeper restore`",
               kWrongCluster};
}

Result<void> check_never_used_etcd(const agent::StateDir& state) {
  if (!path_exists(state.coordinator_access())) return {};
  return Error{
      "this machine's cluster is in etcd, and no etcd is set, so it runs no coordinator; set it again, or, if "
      "this is to be the only coordinator, move " +
          state.database().parent_path().native() + " away and restore a backup",
      kWrongCluster};
}

void forget_etcd(const agent::StateDir& state) {
  for (const Path& path : {state.coordinator_access(), state.known_coordinators()}) ::unlink(path.c_str());
}

Result<std::string> machine_name(const agent::StateDir& state) {
  if (path_exists(state.machine_name())) return read_file(state.machine_name());
  const std::string name = random_uuid();
  if (const auto saved = write_durably(state.machine_name(), name); !saved) return saved.error();
  return name;
}

Result<void> remember_cluster(const agent::StateDir& state, const std::string& pin, const api::Credentials& access,
                              const api::Address& own) {
  // It only guards against a slip, and is not worth failing for on a full disk.
  if (read_file(state.own_pin()).value_or("") != encode_base64(pin))
    std::ignore = write_durably(state.own_pin(), encode_base64(pin));
  if (access.key.empty()) return {};
  const agent::Membership record{
      .address = own.authority(), .pin = encode_base64(pin), .key = access.key, .certificate = access.certificate};
  const auto saved = write_durably(state.coordinator_access(), state_file_text(to_json(record)));
  return path_exists(state.coordinator_access()) ? Result<void>{} : saved;
}

KnownCoordinators::KnownCoordinators(const agent::StateDir& state)
    : file_{open_file(state.known_coordinators(), O_WRONLY | O_CREAT)} {
  const std::string text = read_file(state.known_coordinators()).value_or("");
  for (const std::string_view address : words(text)) addresses_.emplace_back(address);
}

// In place, since the folder is root's. A reader that sees half of it only tries an address in vain.
void KnownCoordinators::note(const std::vector<std::string>& addresses) {
  if (std::exchange(addresses_, agent::with_earlier(addresses, addresses_)) == addresses_) return;
  const std::string text = join(addresses_, "\n") + "\n";
  if (!file_ || ::pwrite(file_->get(), text.data(), text.size(), 0) != std::ssize(text) ||
      ::ftruncate(file_->get(), std::ssize(text)) != 0)
    log::warn("the addresses of the other coordinators could not be written down");
}

}  // namespace podkeeper::cli
