#pragma once

#include "agent/cluster/assignment_cache.h"
#include "agent/cluster/call_relay.h"
#include "agent/cluster/membership.h"
#include "agent/cluster/reporter.h"
#include "agent/directory/manifest_directory.h"
#include "agent/runners/task_runner.h"

namespace podkeeper::agent {

// Keeps a node and its coordinator in step. After any failure it connects afresh, to the next if there are several,
// and both sides send everything again. Meanwhile the node carries on with what it was last told, which is kept on
// disk.
class ClusterLink {
 public:
  // With no membership, the coordinator is this machine's, and gets the directory's workloads too.
  ClusterLink(EventLoop& loop, Node& node, ManifestDirectory& directory, StateWriter& writer, Power& power,
              Memberships memberships, Callback on_change);

  // After each step of the node. Until it `knows_its_pods`, nothing is reported.
  void follow(const Actions& actions, bool knows_its_pods);

  void set_health(api::NodeHealth health);
  // For when the node's address has changed: a connection from the old one would only time out.
  void reconnect();

  // Whether the first attempt to reach the coordinator is over.
  bool is_state_known() const { return is_connected_ || failures_ > 0; }
  // Until when a node that has shut down should stay for the coordinator's sake, as things stand.
  Instant needed_until() const;
  const std::string& problem() const { return problem_; }

 private:
  void await_socket();
  void connect();
  void fail(const Error& error);
  void take(const api::Assignments& assignments);
  void remember_coordinators(const std::vector<std::string>& coordinators);
  void send_next();
  void send_directory(const api::Directory& declared);
  void send_report();
  // `on_unsaved` is for when the coordinator is there, but cannot write, and there is no other.
  void ask(const char* method, const char* route, const json::value& body, std::function<void(JsonView)> on_reply,
           Callback on_unsaved = nullptr);
  void ask_for_certificate(const char* route, const Membership& membership);
  Duration request_timeout() const;
  bool has_choice() const { return choices_ > 1; }

  EventLoop& loop_;
  Node& node_;
  ManifestDirectory& directory_;
  StateWriter& writer_;
  Memberships memberships_;
  Callback on_change_;
  AssignmentCache cache_{node_, writer_};
  Reporter reporter_{node_};
  TaskRunner tasks_;
  CallRelay calls_{loop_, node_.facts()};
  std::vector<std::string> known_addresses_;
  std::string last_lost_;    // That one is tried last.
  std::size_t attempt_ = 0;  // Chooses among the coordinators, and then among the addresses of a name.
  api::Endpoint endpoint_;
  std::optional<api::HttpClient> feed_;
  std::optional<api::HttpClient> requests_;
  std::optional<Inotify> state_changes_;
  std::optional<FdWatch> state_watch_;
  Timer retry_{loop_, [this] { connect(); }};
  Timer first_message_timeout_{loop_, [this] { fail({"it does not answer", ErrorKind::kTimedOut}); }};
  Timer renewal_{loop_, [this] { send_next(); }};
  Timer pause_{loop_, [this] {
                 is_busy_ = false;
                 send_next();
               }};
  std::string problem_ = "the coordinator has not answered yet";
  std::optional<Instant> unanswered_since_;
  int failures_ = 0;
  std::size_t choices_ = 1;           // How many coordinators there are to try.
  std::set<std::string> refused_by_;  // Those that have refused in a row.
  bool is_joining_ = false;
  bool is_connected_ = false;
  bool is_busy_ = false;
  bool knows_its_pods_ = false;
  bool directory_is_due_ = false;
  bool directory_has_problems_ = false;
};

}  // namespace podkeeper::agent
