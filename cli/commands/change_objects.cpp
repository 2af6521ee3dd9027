// `apply`, `delete` and `scale`.
#include "api/kube/paths.h"
#include "api/node/node_protocol.h"
#include "cli/clients/agent_client.h"
#include "cli/clients/manifest_input.h"
#include "cli/commands/removals.h"
#include "cli/output/terminal.h"

namespace podkeeper::cli {
namespace {

using Objects = std::vector<json::value>;

// The file of each pod in this node's directory, by the name that it has there. The coordinator knows it as NAME-NODE.
std::map<ObjectKey, std::string> declared_pods(const StateDir& state) {
  std::map<ObjectKey, std::string> files;
  const agent::Reply reply = AgentClient::ask(state, Verb::kPods, kShortTimeout).value_or({});
  for (const PodListing& pod : reply.pods) {
    if (!pod.gone && !pod.file.empty()) files[{"Pod", ObjectKey::of(pod.document).ns, pod.name}] = pod.file;
  }
  return files;
}

Error explain_not_found(const Error& error, const Selection& selection, const Arguments& arguments) {
  if (!selection.kind->is_pod()) return error;
  const auto files = declared_pods(arguments.state);
  for (const std::string& name : selection.names) {
    if (const auto found = files.find({"Pod", arguments.ns, name}); found != files.end())
      return Error{"pod " + quote(name) + " comes from the file " + found->second + "; remove the file"};
  }
  return error;
}

void warn_of_duplicates(const Objects& objects, const StateDir& state) {
  if (std::ranges::none_of(objects, [](JsonView object) { return ObjectKey::of(object).traits().is_pod(); })) return;
  const auto files = declared_pods(state);
  for (const json::value& object : objects) {
    if (const auto found = files.find(ObjectKey::of(object)); found != files.end())
      print_error("warning: " + title_of(found->first) + " also runs from the file " + printable(found->second) +
                  "; remove the file, unless you want two pods\n");
  }
}

struct ObjectsInFiles {
  Objects objects;
  std::size_t skipped = 0;  // Objects of unsupported kinds.
};

// Fails if any file has an error.
Result<ObjectsInFiles> objects_in_files(const Arguments& arguments) {
  ObjectsInFiles found;
  bool valid = true;
  for (const std::string& operand : arguments.files) {
    const auto names = manifest_names(operand, arguments.recursive);
    if (!names) return names.error();
    for (const std::string& name : *names) {
      auto file = read_manifests(name, {.venue = manifests::Venue::kCoordinator, .ns = arguments.ns});
      for (const manifests::Object& object : file.objects) {
        found.objects.push_back(object.document);
        if (const std::string ns = object.key().ns; arguments.has_namespace && !ns.empty() && ns != arguments.ns)
          file.diagnostics.push_back({.line = object.line,
                                      .field = "metadata.namespace",
                                      .message = quote(ns) + " is not the one that -n names"});
      }
      for (const manifests::Diagnostic& diagnostic : file.diagnostics) print_error(diagnostic.format(name) + "\n");
      valid = valid && !has_errors(file.diagnostics);
      found.skipped += file.skipped;
    }
  }
  if (!valid) return Error{"nothing was changed"};
  if (found.objects.empty()) return Error{"there is no object of a kind that is served, so nothing was changed"};
  return found;
}

// Refuses an ambiguous selection, which could change more objects than the user meant.
Result<std::vector<Selection>> selections_to_change(const Arguments& arguments) {
  auto selections = parse_selections(arguments);
  if (!selections) return selections;
  const bool has_labels = !trim(arguments.selector).empty();
  for (const Selection& selection : *selections) {
    if (selection.names.empty() && !has_labels) return Error{"say which, as in deployment/web or with -l app=web"};
    if (!selection.names.empty() && (has_labels || (arguments.all_namespaces && selection.kind->namespaced)))
      return Error{"a name cannot be given with -l or -A"};
  }
  if (selections->empty()) return Error{"say which, as in deployment/web or with -l app=web"};
  return selections;
}

Result<Objects> fetch_all(CoordinatorClient& coordinator, const std::vector<Selection>& selections,
                          const Arguments& arguments) {
  Objects objects;
  for (const Selection& selection : selections) {
    auto found = coordinator.fetch(selection, arguments);
    if (!found) return explain_not_found(found.error(), selection, arguments);
    std::ranges::move(*found, std::back_inserter(objects));
  }
  return objects;
}

json::value reference_to(const ObjectKey& key) {
  return {{"kind", key.kind}, {"metadata", {{"namespace", key.ns}, {"name", key.name}}}};
}

// Objects whose removal is pending are looked up in the agent, so they need no coordinator.
Result<Objects> objects_to_delete(CoordinatorClient& coordinator, const PendingRemovals& removals,
                                  const Arguments& arguments) {
  if (!arguments.files.empty()) {
    auto found = objects_in_files(arguments);
    return found ? Result<Objects>{std::move(found->objects)} : found.error();
  }
  auto selections = selections_to_change(arguments);
  if (!selections) return selections.error();
  Objects objects;
  std::vector<Selection> rest;
  for (const Selection& selection : *selections) {
    Selection others{selection.kind};
    for (const std::string& name : selection.names) {
      const ObjectKey key{std::string{selection.kind->name}, selection.kind->namespaced ? arguments.ns : "", name};
      removals.find(key) ? void(objects.push_back(reference_to(key))) : others.names.push_back(name);
    }
    if (selection.names.empty() && selection.kind->is_pod())
      std::ranges::transform(removals.selected_pods(), std::back_inserter(objects), reference_to);
    if (selection.names.empty() || !others.names.empty()) rest.push_back(std::move(others));
  }
  const auto found = fetch_all(coordinator, rest, arguments);
  if (!found) return found.error();
  std::ranges::copy_if(*found, std::back_inserter(objects), [&](JsonView object) {
    return !object["metadata"]["annotations"][api::kMirrorAnnotation] || !removals.find(ObjectKey::of(object));
  });
  if (objects.empty()) print_error("Nothing has these labels.\n");
  return objects;
}

// Continues after a refusal, and then exits with 1. `change` returns the verb to print.
Outcome change_each(const Result<Objects>& objects,
                    const std::function<Result<std::string>(const json::value&)>& change) {
  if (!objects) return objects.error();
  int status = 0;
  for (const json::value& object : *objects) {
    const auto done = change(object);
    if (!done && done.error().http_status() < 400) return done.error();
    done ? print(title_of(ObjectKey::of(object)) + " " + *done + "\n") : print_failure(done.error().message);
    flush_output();
    if (!done) status = 1;
  }
  return status;
}

Result<void> await_gone(CoordinatorClient& coordinator, JsonView object) {
  const ObjectKey key = ObjectKey::of(object);
  const auto is_same = [&](JsonView other) {
    return other["metadata"]["uid"].text() == object["metadata"]["uid"].text();
  };
  api::Request request{.path = api::object_path({key.kind, key.ns}),
                       .query = {{"fieldSelector", "metadata.name=" + key.name}}};
  const auto list = coordinator.ask(request);
  if (!list) return list.error();
  if (std::ranges::none_of(JsonView{*list}["items"].items(), is_same)) return {};
  request.query.emplace("resourceVersion", JsonView{*list}["metadata"]["resourceVersion"].text());
  return coordinator.watch_until(request, [](JsonView event) { return event["type"].text() == "DELETED"; });
}

}  // namespace

Outcome apply(const Arguments& arguments) {
  auto found = objects_in_files(arguments);
  if (!found) return found.error();
  Objects& objects = found->objects;
  std::ranges::stable_sort(objects, {}, [](JsonView object) {
    return std::ranges::find(manifests::all_kinds(), object["kind"].text(),
                             [](const manifests::Kind& kind) { return kind.name; });
  });
  warn_of_duplicates(objects, arguments.state);
  CoordinatorClient coordinator{arguments.state};
  auto outcome = change_each(objects, [&](const json::value& object) -> Result<std::string> {
    const auto reply = coordinator.ask_own("apply", object);
    if (!reply) return reply.error();
    for (const std::string& warning : coordinator.warnings())
      print_error("warning: " + title_of(ObjectKey::of(object)) + ": " + printable(warning) + "\n");
    return JsonView{*reply}.string();
  });
  if (!outcome || found->skipped == 0) return outcome;
  return Error{"not applied: " + counted(found->skipped, "object") + " of a kind that is not served"};
}

Outcome remove(const Arguments& arguments) {
  json::object options{
      {"propagationPolicy", static_cast<char>(std::toupper(arguments.cascade.front())) + arguments.cascade.substr(1)}};
  if (arguments.force && arguments.grace > 0) return Error{"--force leaves no grace period"};
  if (arguments.force || arguments.grace >= 0)
    options["gracePeriodSeconds"] = arguments.force ? 0 : std::max<std::int64_t>(arguments.grace, 1);
  CoordinatorClient coordinator{arguments.state};
  PendingRemovals removals{arguments};
  Objects deleted;
  const auto remove_one = [&](const json::value& object) -> Result<std::string> {
    const ObjectKey key = ObjectKey::of(object);
    const auto pending = removals.find(key);
    // Ask the coordinator first, since only it handles --cascade. It owns neither a Pod from a directory, nor anything
    // in the directory of a joined node.
    if (!pending || (!key.traits().is_pod() && !path_exists(arguments.state.membership()))) {
      const auto last = coordinator.ask(api::json_request("DELETE", api::object_path(key), json::value(options)));
      const bool is_only_here = !last && pending &&
                                (last.error().is_http(404) || (last.error().is(ErrorKind::kNotRunning) &&
                                                               key.traits().use == manifests::Use::kOnNode));
      if (!last && !is_only_here) return last.error();
      print_warnings(coordinator.warnings());
      // A Status, which has no uid there, says that the object is gone already.
      if (last && arguments.wait && JsonView{*last}["metadata"]["uid"]) deleted.push_back(*last);
    }
    if (const auto ended = pending ? removals.remove_now(*pending) : Result<void>{}; !ended) return ended.error();
    return std::string{"deleted"};
  };
  auto outcome = change_each(objects_to_delete(coordinator, removals, arguments), remove_one);
  if (const auto gone = arguments.wait ? removals.await_pods() : Result<void>{}; !gone) return gone.error();
  for (const json::value& object : deleted) {
    if (const auto gone = await_gone(coordinator, object); !gone) return gone.error();
  }
  return outcome;
}

Outcome scale(const Arguments& arguments) {
  CoordinatorClient coordinator{arguments.state};
  const auto selections = selections_to_change(arguments);
  const auto objects = selections ? fetch_all(coordinator, *selections, arguments) : selections.error();
  if (objects && objects->empty()) return Error{"nothing has these labels, so nothing was scaled"};
  return change_each(objects, [&](const json::value& object) -> Result<std::string> {
    api::Request request = api::json_request("PATCH", api::object_path(ObjectKey::of(object)) + "/scale",
                                             {{"spec", {{"replicas", arguments.replicas}}}});
    request.query.emplace("fieldManager", "podkeeper");
    const auto reply = coordinator.ask(request);
    return reply ? Result<std::string>{"scaled"} : reply.error();
  });
}

}  // namespace podkeeper::cli
