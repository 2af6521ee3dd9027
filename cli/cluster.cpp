// The commands that change the cluster, or give access to it.
#include "api/node_protocol.h"
#include "cli/agent_client.h"
#include "cli/coordinator_client.h"
#include "cli/manifest_input.h"
#include "cli/terminal.h"
#include "manifests/yaml_writer.h"

namespace podkeeper::cli {
namespace {

using manifests::ObjectKey;
using Objects = std::vector<json::value>;

std::string own_route(const char* name) { return std::string{api::kOwnRoutes} + name; }

// The file of each pod in this node's directory, by the name that it has there. The coordinator knows it as NAME-NODE.
std::map<ObjectKey, std::string> declared_pods(const agent::StateDir& state) {
  std::map<ObjectKey, std::string> files;
  auto client = AgentClient::send(state, agent::Verb::kPods);
  const agent::Reply reply = client ? client->receive(kShortPatience).value_or({}) : agent::Reply{};
  for (const agent::PodListing& pod : reply.pods) {
    if (!pod.gone && !pod.file.empty()) files[{"Pod", ObjectKey::of(pod.document).space, pod.name}] = pod.file;
  }
  return files;
}

Error explain_absence(const Error& error, const Selection& selection, const Arguments& arguments) {
  if (selection.kind->name != "Pod") return error;
  const auto files = declared_pods(arguments.state);
  for (const std::string& name : selection.names) {
    if (const auto found = files.find({"Pod", arguments.space, name}); found != files.end())
      return Error{"pod " + quote(name) + " comes from the file " + found->second + "; remove that"};
  }
  return error;
}

void warn_of_twins(const Objects& objects, const agent::StateDir& state) {
  if (std::ranges::none_of(objects, [](JsonView object) { return object["kind"].text() == "Pod"; })) return;
  const auto files = declared_pods(state);
  for (const json::value& object : objects) {
    if (const auto found = files.find(ObjectKey::of(object)); found != files.end())
      print_error("warning: " + title_of(found->first) + " also runs from the file " + printable(found->second) +
                  "; remove that, unless you want two\n");
  }
}

// All of them, or none if any file is in error.
Result<Objects> objects_in_files(const Arguments& arguments) {
  Objects objects;
  bool valid = true;
  for (const std::string& operand : arguments.files) {
    for (const std::string& name : manifest_names(operand)) {
      const auto file = read_manifests(name, {.venue = manifests::Venue::kCoordinator, .space = arguments.space});
      for (const manifests::Diagnostic& diagnostic : file.diagnostics) print_error(diagnostic.format(name) + "\n");
      valid = valid && !has_errors(file.diagnostics);
      for (const manifests::Object& object : file.objects) objects.push_back(object.document);
    }
  }
  if (!valid) return Error{"nothing was changed"};
  return objects;
}

Result<Objects> objects_named(CoordinatorClient& coordinator, const Arguments& arguments) {
  const auto selections = parse_selections(arguments);
  if (!selections) return selections.error();
  const auto is_open_ended = [&](const Selection& selection) {
    return selection.names.empty() && trim(arguments.selector).empty();
  };
  if (selections->empty() || std::ranges::any_of(*selections, is_open_ended))
    return Error{"say which, as in deployment/web or with -l app=web"};
  Objects objects;
  for (const Selection& selection : *selections) {
    auto found = coordinator.fetch(selection, arguments);
    if (!found) return explain_absence(found.error(), selection, arguments);
    std::ranges::move(*found, std::back_inserter(objects));
  }
  if (objects.empty()) print_error("Nothing has these labels.\n");
  return objects;
}

// Goes on after a refusal, and then exits with 1. `change` returns the word for what it did.
Outcome change_each(const Result<Objects>& objects,
                    const std::function<Result<std::string>(const json::value&)>& change) {
  if (!objects) return objects.error();
  int status = 0;
  for (const json::value& object : *objects) {
    const auto done = change(object);
    if (!done && done.error().code < 400) return done.error();
    done ? print(title_of(ObjectKey::of(object)) + " " + *done + "\n") : print_failure(done.error().message);
    flush_output();
    if (!done) status = 1;
  }
  return status;
}

Result<void> await_gone(CoordinatorClient& coordinator, JsonView object) {
  const ObjectKey key = ObjectKey::of(object);
  const auto is_it = [&](JsonView other) {
    return other["metadata"]["uid"].text() == object["metadata"]["uid"].text();
  };
  api::Request request{.path = api::object_path({key.kind, key.space}),
                       .query = {{"fieldSelector", "metadata.name=" + key.name}}};
  const auto list = coordinator.ask(request);
  if (!list) return list.error();
  if (std::ranges::none_of(JsonView{*list}["items"].items(), is_it)) return {};
  request.query.emplace("resourceVersion", JsonView{*list}["metadata"]["resourceVersion"].text());
  Result<void> outcome;
  coordinator.watch(
      request,
      [&](JsonView event) {
        if (event["type"].text() == "DELETED") coordinator.loop().stop();
      },
      [&](const Error& error) {
        outcome = error;
        coordinator.loop().stop();
      });
  coordinator.loop().run();
  return outcome;
}

Result<json::value> ask_for_access(const char* route, json::object request, const Arguments& arguments) {
  if (!arguments.address.empty() && !api::parse_address(arguments.address))
    return Error{"--address " + quote(arguments.address) + " must be a host and a port, like 10.0.0.1:7443"};
  request["address"] = arguments.address;
  return CoordinatorClient{arguments.state}.ask(
      api::json_request("POST", own_route(route), json::value(std::move(request))));
}

}  // namespace

Outcome apply(const Arguments& arguments) {
  auto objects = objects_in_files(arguments);
  if (!objects) return objects.error();
  std::ranges::stable_sort(*objects, {}, [](JsonView object) { return manifests::find_kind(object["kind"].text()); });
  warn_of_twins(*objects, arguments.state);
  CoordinatorClient coordinator{arguments.state};
  return change_each(objects, [&](const json::value& object) -> Result<std::string> {
    const auto reply = coordinator.ask(api::json_request("POST", own_route("apply"), object));
    if (!reply) return reply.error();
    for (const std::string& warning : coordinator.warnings())
      print_error("warning: " + title_of(ObjectKey::of(object)) + ": " + printable(warning) + "\n");
    return JsonView{*reply}.string();
  });
}

Outcome remove(const Arguments& arguments) {
  json::object options{
      {"propagationPolicy", static_cast<char>(std::toupper(arguments.cascade.front())) + arguments.cascade.substr(1)}};
  if (arguments.force && arguments.grace > 0) return Error{"--force leaves no grace period"};
  if (arguments.force || arguments.grace >= 0)
    options["gracePeriodSeconds"] = arguments.force ? 0 : std::max<std::int64_t>(arguments.grace, 1);
  CoordinatorClient coordinator{arguments.state};
  Objects going;
  auto outcome = change_each(
      arguments.files.empty() ? objects_named(coordinator, arguments) : objects_in_files(arguments),
      [&](const json::value& object) -> Result<std::string> {
        const auto last =
            coordinator.ask(api::json_request("DELETE", api::object_path(ObjectKey::of(object)), json::value(options)));
        if (!last) return last.error();
        if (arguments.wait) going.push_back(*last);
        return std::string{"deleted"};
      });
  for (const json::value& object : going) {
    if (const auto gone = await_gone(coordinator, object); !gone) return gone.error();
  }
  return outcome;
}

Outcome scale(const Arguments& arguments) {
  CoordinatorClient coordinator{arguments.state};
  return change_each(objects_named(coordinator, arguments), [&](const json::value& object) -> Result<std::string> {
    const auto reply = coordinator.ask(api::json_request("PATCH", api::object_path(ObjectKey::of(object)) + "/scale",
                                                         {{"spec", {{"replicas", arguments.replicas}}}}));
    if (!reply) return reply.error();
    return std::string{"scaled"};
  });
}

Outcome token(const Arguments& arguments) {
  const auto lifetime = parse_duration(arguments.lifetime);
  if (!lifetime || *lifetime < 1s)
    return Error{"--ttl " + quote(arguments.lifetime) + " must be a duration like 30m or 24h"};
  const auto reply = ask_for_access("token", {{"seconds", *lifetime / 1s}}, arguments);
  if (!reply) return reply.error();
  if (const std::string address = JsonView{*reply}["address"].string();
      api::parse_address(address).value_or(api::Address{}).is_loopback())
    print_error("The token names " + printable(address) +
                ", which no other machine can reach; set `listen: 0.0.0.0:7443` and restart.\n");
  print(JsonView{*reply}["token"].string() + "\n");
  return 0;
}

Outcome kubeconfig(const Arguments& arguments) {
  const auto reply = ask_for_access("kubeconfig", {}, arguments);
  if (!reply) return reply.error();
  print(manifests::to_yaml(*reply));
  return 0;
}

}  // namespace podkeeper::cli
