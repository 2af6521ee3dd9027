#include "cli/coordinator/backups.h"

#include <csignal>

#include "cli/clients/coordinator_client.h"
#include "cli/coordinator/coordinator_home.h"
#include "cli/output/terminal.h"
#include "coordinator/server/backup.h"
#include "coordinator/store/etcd_database.h"

namespace podkeeper::cli {
namespace {

using coordinator::Database;

Result<std::shared_ptr<Database>> open_store(const agent::StateDir& state, const api::EtcdSettings& etcd) {
  if (etcd.members.empty()) return coordinator::open_sqlite(state.database());
  auto members = coordinator::EtcdMembers::of(etcd);
  if (!members) return members.error();
  return coordinator::open_etcd(std::move(*members));
}

Result<std::string> text_from_store(const agent::StateDir& state, const api::EtcdSettings& etcd) {
  if (etcd.members.empty()) {
    if (const auto is_current = check_never_used_etcd(state); !is_current) return is_current.error();
    if (!path_exists(state.database()))
      return Error{"there is no cluster to back up: no coordinator answers, and " + state.database().native() +
                   " does not exist"};
  }
  const auto store = open_store(state, etcd);
  const auto cluster = store ? (*store)->load() : store.error();
  if (!cluster) return cluster.error();
  if (cluster->documents.empty()) return Error{"there is no cluster to back up: the store is empty"};
  std::vector<const json::value*> documents;
  documents.reserve(cluster->documents.size());
  for (const json::value& document : cluster->documents) documents.push_back(&document);
  return coordinator::backup_text(cluster->revision, documents, wall_now());
}

Result<std::string> current_text(const Arguments& arguments, const api::EtcdSettings& etcd) {
  if (!arguments.etcd.empty()) return text_from_store(arguments.state, etcd);
  auto text = CoordinatorClient{arguments.state}.ask_for_text(
      api::json_request("POST", std::string{api::kOwnRoutes} + "backup", json::object{}));
  // The database of a machine that has joined is not its cluster's.
  const bool has_store = !etcd.members.empty() || !path_exists(arguments.state.membership());
  return !text && text.error().is(ErrorKind::kNotRunning) && has_store ? text_from_store(arguments.state, etcd) : text;
}

}  // namespace

Outcome write_backup(const Arguments& arguments, const api::EtcdSettings& etcd, const Path& file) {
  std::signal(SIGPIPE, SIG_IGN);
  std::error_code unknown;
  const Path target = std::filesystem::weakly_canonical(std::filesystem::absolute(file), unknown);
  if (file == "-" || target.empty() || (path_exists(target) && !is_regular_file(target, unknown)))
    return Error{quote(file.native()) + " must be a file, which is made readable by its owner alone"};
  if (target.parent_path() == arguments.state.database().parent_path())
    return Error{target.parent_path().native() + " is the coordinator's own; keep the backup elsewhere"};
  if (!is_directory(target.parent_path(), unknown))
    return Error{"there is no folder " + target.parent_path().native() + "; make it, or keep the backup elsewhere"};
  if (const auto replaceable = coordinator::check_replaceable(target); !replaceable)
    return Error{replaceable.error().message + ", and is left as it is; choose another name"};
  const auto text = current_text(arguments, etcd);
  if (!text) return text.error();
  if (const auto written = write_durably(target, *text); !written) return written.error();
  print("Saved " + counted(std::ranges::count(*text, '\n') - 2, "object") + " in " + printable(file.native()) +
        ". It holds Secrets and the cluster's key, and no volume's data.\n");
  return flush_output() ? 0 : 1;
}

Outcome restore_backup(const Arguments& arguments, const api::EtcdSettings& etcd, const Path& file) {
  std::signal(SIGPIPE, SIG_IGN);
  const agent::StateDir& state = arguments.state;
  auto backup = coordinator::read_backup(file);
  if (!backup) return Error{backup.error().message + "; nothing was changed"};
  const bool is_local = etcd.members.empty();
  const std::string make_room = "move " + state.database().parent_path().native() + " away";
  const auto lock = is_local ? lock_coordinator_folder(state) : UniqueFd{};
  if (!lock && lock.error().is(ErrorKind::kInUse))
    return Error{"a coordinator is running with " + state.database().native() +
                 ", which is therefore not empty; stop it, and " + make_room};
  const auto store = lock ? open_store(state, etcd) : lock.error();
  if (!store) return store.error();
  const std::size_t count = backup->snapshot.documents.size();
  const auto filled = (*store)->fill(coordinator::for_restoring(std::move(backup->snapshot)));
  if (!filled && filled.error().is(ErrorKind::kStoreNotEmpty))
    return Error{filled.error().message + ", and only an empty store can be restored into; " +
                 (is_local ? make_room : "stop the coordinators, and run `etcdctl del --prefix /podkeeper/`")};
  if (!filled) return filled.error();
  if (is_local) forget_served_cluster(state);
  print("Restored " + counted(count, "object") + " as of " + printable(backup->time) + " into " +
        (is_local ? printable(state.database().native()) : "etcd") + ". Start the coordinator.\n");
  print_error(
      "warning: a kubeconfig or join token that was revoked since then works again; see `podkeeper credentials "
      "list`\n");
  return flush_output() ? 0 : 1;
}

}  // namespace podkeeper::cli
