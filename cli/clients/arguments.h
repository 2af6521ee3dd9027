#pragma once

#include "agent/settings/state_dir.h"

namespace podkeeper::cli {

// Every flag and operand; each command reads those that it declares.
struct Arguments {
  agent::StateDir state;
  std::string config;
  std::string manifests;
  std::string node_name;
  std::string cgroup_root;
  std::string join_token;
  std::string listen;
  std::string etcd;
  std::string address;
  std::optional<std::string> lifetime;
  std::optional<std::string> user;
  std::string role;

  std::vector<std::string> operands;
  std::string ns = "default";
  bool has_namespace = false;  // Whether -n was given.
  bool all_namespaces = false;
  std::string selector;
  std::string output;
  bool no_headers = false;
  bool watch = false;
  bool containers = false;
  std::string sort_by;

  std::vector<std::string> files;
  std::string image_name;
  std::int64_t replicas = 0;
  std::int64_t grace = -1;
  std::string cascade = "background";
  bool recursive = false;
  bool force = false;
  bool wait = true;
  bool is_child = false;  // The coordinator is a child of `podkeeper run`.

  bool all = false;
  bool if_needed = false;
  bool moves_volumes = false;
  bool allows_outage = false;
  bool is_dry_run = false;
  bool cancel = false;
  bool is_confirmed = false;
  bool is_preface_only = false;
  std::optional<std::string> timeout;
  std::string to_node;
  std::optional<std::string> snapshot;

  std::string pod_uid;  // Selects a pod of this node, instead of a name.
  std::string container;
  std::int64_t tail = -1;
  std::string since;
  std::int64_t limit_bytes = -1;
  bool follow = false;
  bool previous = false;
  bool timestamps = false;
  bool input = false;
  bool terminal = false;
};

}  // namespace podkeeper::cli
