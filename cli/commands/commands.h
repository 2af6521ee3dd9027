// Each command returns its exit status, or the error to print.
#pragma once

#include <string>
#include <vector>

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
  std::string lifetime = "24h";

  std::vector<std::string> operands;
  std::string ns = "default";
  bool names_namespace = false;  // Otherwise that is only the default.
  bool all_namespaces = false;
  std::string selector;
  std::string output;
  bool no_headers = false;
  bool watch = false;

  std::vector<std::string> files;
  bool recursive = false;
  std::string image_name;
  std::int64_t replicas = 0;
  std::int64_t grace = -1;
  std::string cascade = "background";
  bool force = false;
  bool wait = true;
  bool is_child = false;  // Of `podkeeper run`.

  std::string pod_uid;  // Instead of a name, and then of this node.
  std::string container;
  std::int64_t tail = -1;
  std::string since;
  std::int64_t most_bytes = -1;
  bool follow = false;
  bool previous = false;
  bool timestamps = false;
  bool input = false;
  bool terminal = false;
};

using Outcome = Result<int>;

Outcome run_in_foreground(const Arguments& arguments);
Outcome run_service(const Arguments& arguments);
Outcome run_coordinator(const Arguments& arguments);
Outcome backup(const Arguments& arguments);
Outcome restore(const Arguments& arguments);
Outcome token(const Arguments& arguments);
Outcome kubeconfig(const Arguments& arguments);
Outcome apply(const Arguments& arguments);
Outcome remove(const Arguments& arguments);
Outcome scale(const Arguments& arguments);
Outcome get(const Arguments& arguments);
Outcome describe(const Arguments& arguments);
Outcome logs(const Arguments& arguments);
Outcome exec(const Arguments& arguments);
Outcome pull_images(const Arguments& arguments);
Outcome import_images(const Arguments& arguments);
Outcome list_images(const Arguments& arguments);
Outcome remove_images(const Arguments& arguments);
Outcome validate(const Arguments& arguments);
Outcome doctor(const Arguments& arguments);
Outcome plan_shutdown(const Arguments& arguments);
Outcome start_shutdown(const Arguments& arguments);
Outcome cancel_shutdown(const Arguments& arguments);
Outcome report_shutdown(const Arguments& arguments);

// Run by the units, the agent and the shim, not by people.
Outcome answer_call(const Arguments& arguments);
Outcome hold_pods(const Arguments& arguments);
Outcome stop_pods(const Arguments& arguments);
Outcome http_hook(const Arguments& arguments);
Outcome pull_for_agent(const Arguments& arguments);

}  // namespace podkeeper::cli
