#include "tests/support/real_cluster.h"

#include <csignal>

namespace podkeeper::testing {

RealCluster::RealCluster(std::string settings, const Path& parent) : settings_{std::move(settings)}, parent_{parent} {
  std::signal(SIGPIPE, SIG_IGN);
}

RealNode& RealCluster::operator[](const std::string& name) {
  const auto [entry, is_new] = nodes_.try_emplace(name, parent_);
  if (is_new) {
    entry->second.node_name = name;
    entry->second.configure("sharedVolumeRoot: " + shared_root().native() + "\n" + settings_);
  }
  return entry->second;
}

void RealCluster::start_coordinator() {
  coordinator_.emplace(first().command({"coordinator"}));
  await("the coordinator to answer", [this] {
    if (coordinator().has_exited()) throw std::runtime_error{"the coordinator exited: " + coordinator().err()};
    return static_cast<bool>(send({.path = "/readyz"}));
  });
}

void RealCluster::kill_coordinator() {
  coordinator().signal(SIGKILL);
  coordinator().wait();
}

std::string RealCluster::token(Argv flags) {
  flags.insert(flags.begin(), "token");
  return std::string{trim(first().output(std::move(flags)))};
}

void RealCluster::start_node(const std::string& name) {
  RealNode& node = (*this)[name];
  Argv words{"agent", "--manifests", node.manifests()};
  if (name != "a") words.insert(words.end(), {"--join", token()});
  node.launch(node.command(words));
  await(name + " to be Ready", [&] {
    const json::value found = api::document_of(send({.path = "/api/v1/nodes/" + name})).value_or({});
    return at_path(found, "status.conditions").item_with("type", "Ready")["status"].text() == "True" &&
           !at_path(found, "spec.taints");
  });
}

std::string RealCluster::logs() {
  std::string text = coordinator_ ? "The coordinator's log:\n" + coordinator_->err() : "";
  for (const auto& [name, node] : nodes_) text += "The log of " + name + ":\n" + node.agent_log();
  return text;
}

Result<api::Response> request_at(const api::Endpoint& endpoint, const api::Request& request, Duration timeout) {
  Result<api::Response> outcome = Error{};
  EventLoop loop;
  api::HttpClient client{loop, endpoint};
  client.send(request, timeout, [&](const Result<api::Response>& response) {
    outcome = response;
    loop.stop();
  });
  loop.run();
  return outcome;
}

Result<api::Response> RealCluster::send(const api::Request& request, const std::string& machine) {
  return request_at({(*this)[machine].state() / "coordinator.sock"}, request, 30s);
}

void RealCluster::apply(const std::string& yaml) {
  write_text(first().path("applied.yaml"), yaml);
  first().output({"apply", "-f", first().path("applied.yaml")});
}

PodBuilder RealCluster::pod(const std::string& name, Argv options) {
  return PodBuilder{name, first().puppet("$(POD)", std::move(options))}.with(
      "env", "[{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]");
}

}  // namespace podkeeper::testing
