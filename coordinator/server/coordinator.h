#pragma once

#include "api/net/certificates.h"
#include "api/net/etcd_settings.h"
#include "base/loop/event_loop.h"
#include "coordinator/model/settings.h"
#include "coordinator/store/database.h"

namespace podkeeper::coordinator {

// Asked before an empty etcd is given a new cluster, with no pin, and before the one that it holds is served.
using ClusterCheck = std::function<Result<void>(const std::string& pin)>;

struct Options {
  Path database;
  api::EtcdSettings etcd;              // Instead of the database, if it has members.
  std::string machine;                 // With etcd: a name that no other coordinator has.
  Path socket;                         // Whoever can open it is an administrator.
  std::optional<api::Address> listen;  // Loopback by default, on any free port if the usual one is taken.
  std::string node_address;            // What others are told, if it listens on every address.
  Settings settings;
  Duration node_certificate_lifetime{};
  int audit_folder = -1;        // Open, and writable for as long as the coordinator runs.
  std::int64_t audit_size = 0;  // In bytes. 0 turns the audit log off.
  ClusterCheck check_cluster;
  // Asked before this coordinator writes to a store, and so again for each term.
  StoreCheck check_store;
  // Called with each revision that the store is known to have reached. `history` is the uid of its authority.
  std::function<void(const std::string& history, std::int64_t revision)> on_revision;
  // Called once every file and socket is open, and before anything is read from a client over TCP. With etcd, it gets
  // what lets this machine use the other coordinators.
  std::function<Result<void>(const std::string& pin, const api::Credentials& access, const api::Address& own)> on_open;
  std::function<void(const std::vector<std::string>& addresses)> on_coordinators;
  // With etcd, this is called whether or not etcd answers.
  Callback on_ready;
  Callback on_tick;
};

// Runs until SIGINT or SIGTERM.
Result<void> run_coordinator(const Options& options);

}  // namespace podkeeper::coordinator
