#include "coordinator/server/rest_api.h"

#include "api/kube/protobuf.h"
#include "coordinator/kinds/all.h"
#include "coordinator/rules/disruptions.h"
#include "coordinator/server/delete_options.h"
#include "manifests/schema/patch.h"

namespace podkeeper::coordinator {
namespace {

using api::Request;
using api::Response;

constexpr std::size_t kMostWarnings = 20;
constexpr std::string_view kApplyPatch = "application/apply-patch+yaml";

std::string_view media_type(const Request& request) { return trim(split(request.header("content-type"), ';').front()); }

ApiError not_allowed(const Request& request) {
  return {405, printable(request.method) + " is not served at " + quote(request.path)};
}

// Fills in what the path says, and refuses a body that says otherwise.
ApiResult<void> fill_from_path(json::value& body, const RequestInfo& target) {
  if (!body.is_object()) return ApiError{400, "the body must be an object"};
  if (const JsonView given = JsonView{body}["metadata"]; given && !given.value().is_object())
    return ApiError{400, "the body's metadata must be an object"};
  const auto agrees = [](json::object& parent, const char* field, std::string_view wanted) {
    if (JsonView{parent[field]}.spelling().empty()) parent[field] = wanted;
    return parent[field] == json::value(wanted);
  };
  if (!agrees(body.get_object(), "kind", target.kind->name) ||
      !agrees(body.get_object(), "apiVersion", target.kind->api_version))
    return ApiError{400, "the body must be a " + target.key.kind + " of " + std::string{target.kind->api_version}};
  json::object& metadata = object_at(body, "metadata");
  if (!target.kind->namespaced) metadata.erase("namespace");
  if ((target.kind->namespaced && !agrees(metadata, "namespace", target.key.ns)) ||
      (!target.key.name.empty() && !agrees(metadata, "name", target.key.name)))
    return ApiError{400, "the namespace and name in the body must be those in the path"};
  return {};
}

ApiResult<json::value> patched(const json::value& document, JsonView patch, const Request& request,
                               const ObjectKey& key) {
  const std::string_view type = media_type(request);
  Result<json::value> result = Error{};
  if (type == "application/merge-patch+json") {
    result = manifests::merge_patch(document, patch);
  } else if (type == "application/strategic-merge-patch+json") {
    result = manifests::strategic_patch(document, patch, JsonView{document}["kind"].text());
  } else if (type == "application/json-patch+json") {
    if (!patch.value().is_array()) return ApiError{400, "a JSON patch must be a list of operations"};
    result = manifests::json_patch(document, patch);
  } else {
    return ApiError{415, "a patch must be of the type json, merge, strategic or apply"};
  }
  if (!result) return invalid(key, "patch", result.error().message);
  return std::move(*result);
}

json::value scale_of(JsonView set) {
  json::object metadata;
  for (const char* field : {"name", "namespace", "uid", "resourceVersion", "creationTimestamp"})
    metadata[field] = set["metadata"][field].value();
  return {{"kind", "Scale"},
          {"apiVersion", "autoscaling/v1"},
          {"metadata", std::move(metadata)},
          {"spec", {{"replicas", set["spec"]["replicas"].value()}}},
          {"status",
           {{"replicas", set["status"]["replicas"].value()},
            {"selector", manifests::Selector::of(set["spec"]["selector"]).text()}}}};
}

ApiResult<void> check_scale(JsonView wanted, const ObjectKey& set) {
  if (!wanted.value().is_object()) return ApiError{400, "the body must be a Scale"};
  if (const JsonView name = wanted["metadata"]["name"]; name && name.text() != set.name)
    return ApiError{400, "the name in the body must be that in the path"};
  // Go's clients leave a zero out, so only a body with nothing else in it may stand for one.
  const auto is_unknown = [](JsonView object, std::string_view known) {
    return (object && !object.value().is_object()) ||
           std::ranges::any_of(object.entries(), [&](const auto& entry) { return !has_word(known, entry.first); });
  };
  if (is_unknown(wanted, "apiVersion kind metadata spec status") || is_unknown(wanted["spec"], "replicas"))
    return invalid(set, "spec",
                   "a Scale has its count in spec.replicas, and no other field but its metadata and status");
  return {};
}

class Verbs {
 public:
  Verbs(Writer& writer, const RequestInfo& target, const Request& request, Filter filter, json::value body)
      : writer_{writer}, target_{target}, request_{request}, filter_{std::move(filter)}, body_(std::move(body)) {}

  ApiResult<Response> serve() {
    const std::string& verb = target_.verb;
    const bool is_apply = verb == "patch" && media_type(request_) == kApplyPatch;
    if (verb == "create" || verb == "update" || verb == "patch") {
      auto options = WriteOptions::parse(request_, is_apply);
      if (!options) return options.error();
      options_ = std::move(*options);
    }
    if (target_.key.name.empty()) return serve_collection();
    if (is_apply && (target_.subresource.empty() || target_.subresource == "status")) return apply();
    if (verb == "update" && target_.subresource != "scale") {
      // An update replaces everything, so a body that names nothing must not pass for the object.
      if (!JsonView{body_}["metadata"]["name"]) return ApiError{400, "the body must have the name that the path has"};
      if (const auto filled = fill_from_path(body_, target_); !filled) return filled.error();
    }
    const StoredObjectPtr object = writer_.cluster().share(target_.key);
    if (!object) return not_found(target_.key);
    if (target_.subresource == "eviction") return verb == "create" ? evict(*object) : not_allowed(request_);
    if (verb == "delete" && target_.subresource.empty()) return remove(*object, body_);

    const bool is_scale = target_.subresource == "scale";
    const json::value shown = is_scale ? scale_of(object->document) : object->whole();
    if (verb == "get") return api::json_response(is_scale ? shown : filter_.show(shown, writer_.now().wall));
    if (verb != "update" && verb != "patch") return not_allowed(request_);
    if (is_apply && is_scale) return apply_scale(*object);
    auto written = verb == "update" ? ApiResult<json::value>{body_} : patched(shown, body_, request_, object->key);
    if (!written) return written.error();
    return is_scale ? scale(*object, *written) : update(*object, std::move(*written));
  }

 private:
  Writer client() const { return writer_.as_manager({options_.field_manager, target_.subresource}); }

  ApiResult<Response> response_for(ApiResult<manifests::Object> object, int status) const {
    if (!object) return object.error();
    Response response = api::json_response(filter_.show(std::move(object->document), writer_.now().wall), status);
    return with_warnings(with_warnings(std::move(response), unknown_fields_), object->warnings);
  }

  // Unless the client says what it wants, an unknown field is left for admission to refuse.
  ApiResult<void> prepare(json::value& written) {
    using enum FieldValidation;
    if (const auto filled = fill_from_path(written, target_); !filled || options_.validation == kUnset) return filled;
    const auto severity = options_.validation == kStrict ? manifests::Severity::kError : manifests::Severity::kWarning;
    Diagnostics unknown = manifests::take_unknown_fields(written, target_.kind->name, severity);
    if (options_.validation == kWarn) unknown_fields_ = unknown;
    if (!has_errors(unknown)) return {};
    const ApiError refusal = invalid(ObjectKey::of(written), std::move(unknown));
    return target_.verb == "patch" ? refusal : ApiError{400, refusal.message};
  }

  ApiResult<Response> serve_collection() {
    const std::string& verb = target_.verb;
    if ((verb != "create" && verb != "deletecollection") || (target_.kind->namespaced && target_.key.ns.empty()))
      return not_allowed(request_);
    if (verb == "deletecollection") return remove_all();
    if (const auto prepared = prepare(body_); !prepared) return prepared.error();
    return response_for(client().create(std::move(body_), *target_.kind, options_.dry_run), 201);
  }

  ApiResult<Response> remove_all() {
    if (request_.path.ends_with('/')) return ApiError{400, "the name is empty"};
    // To pass over one of these would delete more than was asked.
    for (const char* name : {"continue", "limit", "resourceVersionMatch"}) {
      if (!request_.parameter(name).empty() && request_.parameter(name) != "0")
        return invalid_option(name, "is not supported in a deletion; choose the objects with a selector");
    }
    const auto candidates = filter_.candidates(writer_.cluster());
    for (const StoredObject* object : filter_.select(candidates)) {
      if (auto removed = remove(*object, body_); !removed) return removed;
    }
    return success(200);
  }

  static Response success(int code, JsonView details = {}) {
    json::object status{{"kind", "Status"}, {"apiVersion", "v1"}, {"status", "Success"}, {"code", code}};
    object_at(status, "metadata");
    if (details) status["details"] = details.value();
    return api::json_response(json::value(std::move(status)), code);
  }

  ApiResult<Response> update(const StoredObject& object, json::value written) {
    if (const auto prepared = prepare(written); !prepared) return prepared.error();
    if (target_.subresource == "status")
      return response_for(client().update_status(object, written, options_.dry_run), 200);
    return response_for(client().update(object, std::move(written), options_.dry_run), 200);
  }

  ApiResult<Response> apply() {
    if (const auto prepared = prepare(body_); !prepared) return prepared.error();
    const int status = writer_.cluster().find(target_.key) == nullptr ? 201 : 200;
    return response_for(client().apply(std::move(body_), {options_.force}, options_.dry_run), status);
  }

  static ApiResult<Response> as_scale(const ApiResult<manifests::Object>& set) {
    if (!set) return set.error();
    return api::json_response(scale_of(set->document));
  }

  ApiResult<Response> scale(const StoredObject& set, JsonView wanted) {
    if (const auto valid = check_scale(wanted, set.key); !valid) return valid.error();
    json::value written = set.document;
    const JsonView replicas = wanted["spec"]["replicas"];
    object_at(written, "spec")["replicas"] = replicas ? replicas.value() : json::value(0);
    for (const char* field : {"resourceVersion", "uid"})
      object_at(written, "metadata")[field] = wanted["metadata"][field].text();
    return as_scale(client().update(set, std::move(written), options_.dry_run));
  }

  ApiResult<Response> apply_scale(const StoredObject& set) {
    const JsonView wanted = body_;
    if (const auto valid = check_scale(wanted, set.key); !valid) return valid.error();
    json::value configuration = new_document(set.key);
    if (wanted["spec"]["replicas"]) configuration.as_object()["spec"] = wanted["spec"].value();
    if (const JsonView version = wanted["metadata"]["resourceVersion"])
      object_at(configuration, "metadata")["resourceVersion"] = version.value();
    return as_scale(client().apply(std::move(configuration), {options_.force}, options_.dry_run));
  }

  Diagnostics deletion_warnings(const StoredObject& object) const {
    const auto warn = handler_for(object.key.kind).deletion_warnings;
    return warn != nullptr ? warn(object, writer_.cluster()) : Diagnostics{};
  }

  ApiResult<Response> remove(const StoredObject& object, JsonView options) {
    const json::value details{
        {"name", object.key.name}, {"group", object.kind.group()}, {"kind", object.kind.plural}, {"uid", object.uid}};
    const auto deletion = read_delete_options(options, request_, object);
    const Diagnostics warnings = deletion_warnings(object);
    const auto last = deletion ? writer_.remove(object, *deletion) : deletion.error();
    if (!last) return last.error();
    if (target_.kind->is_shown_when_deleted || JsonView{*last}["metadata"]["finalizers"])
      return with_warnings(api::json_response(*last), warnings);
    return with_warnings(success(200, details), warnings);
  }

  ApiResult<Response> evict(const StoredObject& pod) {
    const JsonView options = JsonView{body_}["deleteOptions"];
    const auto deletion = read_delete_options(options, request_, pod);
    if (!deletion) return deletion.error();
    // A refusal that would last comes before one that makes the client try again.
    if (const auto trial = writer_.remove(pod, {.dry_run = true}); !trial) return trial.error();
    if (const auto allowed = check_eviction(as<Pod>(pod), writer_.cluster()); !allowed) return allowed.error();
    const Diagnostics warnings = deletion_warnings(pod);
    // The condition is written first, so that a Job never takes the deletion for a failure.
    if (!deletion->dry_run && as<Pod>(pod).is_active()) {
      const Condition evicted{"DisruptionTarget", "True", "EvictionByEvictionAPI", "Eviction API: evicting"};
      writer_.patch(pod, {{"status", {{"conditions", with_condition(pod.conditions(), evicted, writer_.now().wall)}}}});
    }
    const auto removed = writer_.remove(*writer_.cluster().find(pod.key), *deletion);
    return removed ? ApiResult<Response>{with_warnings(success(201), warnings)} : removed.error();
  }

  Writer& writer_;
  const RequestInfo& target_;
  const Request& request_;
  Filter filter_;
  json::value body_;
  WriteOptions options_;
  Diagnostics unknown_fields_;
};

}  // namespace

ApiResult<json::value> read_body(const Request& request) {
  if (request.body.empty()) return json::value{};
  if (media_type(request).ends_with("yaml")) {
    Diagnostics findings;
    auto documents = manifests::read_yaml(request.body, findings);
    if (documents.size() == 1 && !has_errors(findings)) return std::move(documents.front().value);
    return ApiError{400, findings.empty() ? "the body must be one document" : findings.front().format("body")};
  }
  auto body = media_type(request) == api::kProtobuf ? api::decode_protobuf(request.body) : parse_json(request.body);
  if (!body) return ApiError{400, "the body is not readable: " + body.error().message};
  return std::move(*body);
}

ApiResult<Response> serve_object(Writer& writer, const RequestInfo& target, const Request& request) {
  if (target.kind->is_always_empty && target.verb != "get")
    return ApiError{405, "podkeeper does not support the kind " + target.key.kind};
  if (target.kind->is_read_only() && target.verb != "get")
    return ApiError{405, target.key.kind + " are a read-only view; write an " + std::string{target.kind->view_of}};
  if (target.group != target.kind->group() && target.verb != "get")
    return ApiError{405, target.group + " is a read-only view; write to " + std::string{target.kind->api_version}};
  auto body = read_body(request);
  if (!body) return body.error();
  auto filter = Filter::parse(target, request);
  if (!filter) return filter.error();
  return Verbs{writer, target, request, std::move(*filter), std::move(*body)}.serve();
}

Response with_warnings(Response response, const Diagnostics& warnings) {
  for (const manifests::Diagnostic& warning : warnings) {
    if (response.warnings.size() < kMostWarnings)
      response.warnings.push_back((warning.field.empty() ? "" : warning.field + ": ") + warning.message);
  }
  return response;
}

}  // namespace podkeeper::coordinator
