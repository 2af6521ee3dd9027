#include "coordinator/server/rest_api.h"

#include "api/kube/protobuf.h"
#include "coordinator/server/delete_options.h"
#include "manifests/schema/patch.h"

namespace podkeeper::coordinator {
namespace {

using api::Request;
using api::Response;

constexpr std::size_t kMostWarnings = 20;

std::string_view media_type(const Request& request) { return trim(split(request.header("content-type"), ';').front()); }

ApiError not_allowed(const Request& request) {
  return {405, printable(request.method) + " is not served at " + quote(request.path)};
}

// Fills in what the path says, and refuses a body that says otherwise.
ApiResult<void> fill_from_path(json::value& body, const RequestInfo& target) {
  if (!body.is_object()) return ApiError{400, "the body must be an object"};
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
    result = manifests::json_patch(document, patch);
  } else {
    return ApiError{415, "a patch must be of the type json, merge or strategic; server-side apply is not supported"};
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

ApiResult<Response> response_for(const ApiResult<manifests::Object>& object, int status) {
  if (!object) return object.error();
  return with_warnings(api::json_response(object->document, status), object->warnings);
}

class Verbs {
 public:
  Verbs(Writer& writer, const RequestInfo& target, const Request& request, json::value body)
      : writer_{writer}, target_{target}, request_{request}, body_(std::move(body)) {}

  ApiResult<Response> serve() {
    const std::string& verb = target_.verb;
    if (target_.kind->is_read_only() && verb != "get")
      return ApiError{405, target_.key.kind + " are a read-only view; write an " + std::string{target_.kind->view_of}};
    const auto filter = Filter::parse(target_, request_);
    if (!filter) return filter.error();
    if (target_.key.name.empty()) return serve_collection(*filter);
    const StoredObjectPtr object = writer_.cluster().share(target_.key);
    if (!object) return not_found(target_.key);
    if (target_.subresource == "eviction") return verb == "create" ? evict(*object) : not_allowed(request_);
    if (verb == "delete" && target_.subresource.empty()) return remove(*object, body_);

    const bool is_scale = target_.subresource == "scale";
    const json::value shown = is_scale ? scale_of(object->document) : object->document;
    if (verb == "get") return api::json_response(is_scale ? shown : filter->show(shown, writer_.now().wall));
    if (verb != "update" && verb != "patch") return not_allowed(request_);
    auto written = verb == "update" ? ApiResult<json::value>{body_} : patched(shown, body_, request_, object->key);
    if (!written) return written.error();
    return is_scale ? scale(*object, *written) : update(*object, std::move(*written));
  }

 private:
  ApiResult<Response> serve_collection(const Filter& filter) {
    const std::string& verb = target_.verb;
    if ((verb != "create" && verb != "deletecollection") || (target_.kind->namespaced && target_.key.ns.empty()))
      return not_allowed(request_);
    if (verb == "deletecollection") {
      if (request_.path.ends_with('/')) return ApiError{400, "the name is empty"};
      const auto candidates = filter.candidates(writer_.cluster());
      for (const StoredObject* object : filter.select(candidates)) {
        if (auto removed = remove(*object, body_); !removed) return removed;
      }
      return success(200);
    }
    if (const auto filled = fill_from_path(body_, target_); !filled) return filled.error();
    return response_for(writer_.create(std::move(body_), *target_.kind, dry_run_), 201);
  }

  static Response success(int code) {
    return api::json_response({{"kind", "Status"}, {"apiVersion", "v1"}, {"status", "Success"}, {"code", code}}, code);
  }

  ApiResult<Response> update(const StoredObject& object, json::value written) {
    if (const auto filled = fill_from_path(written, target_); !filled) return filled.error();
    if (target_.subresource == "status") return response_for(writer_.update_status(object, written, dry_run_), 200);
    return response_for(writer_.update(object, std::move(written), dry_run_), 200);
  }

  ApiResult<Response> scale(const StoredObject& set, JsonView wanted) {
    if (!wanted.value().is_object()) return ApiError{400, "the body must be a Scale"};
    // Go's clients leave a zero out, so only a body with nothing else in it may stand for one.
    const auto is_unknown = [](JsonView object, std::string_view known) {
      return (object && !object.value().is_object()) ||
             std::ranges::any_of(object.entries(), [&](const auto& entry) { return !has_word(known, entry.first); });
    };
    if (is_unknown(wanted, "apiVersion kind metadata spec status") || is_unknown(wanted["spec"], "replicas"))
      return invalid(set.key, "spec",
                     "a Scale has its count in spec.replicas, and no other field but its metadata and status");
    json::value written = set.document;
    const JsonView replicas = wanted["spec"]["replicas"];
    object_at(written, "spec")["replicas"] = replicas ? replicas.value() : json::value(0);
    object_at(written, "metadata")["resourceVersion"] = wanted["metadata"]["resourceVersion"].text();
    const auto updated = writer_.update(set, std::move(written), dry_run_);
    if (!updated) return updated.error();
    return api::json_response(scale_of(updated->document));
  }

  ApiResult<Response> remove(const StoredObject& object, JsonView options) {
    const auto deletion = read_delete_options(options, request_, object);
    const auto last = deletion ? writer_.remove(object, *deletion) : deletion.error();
    if (!last) return last.error();
    return api::json_response(*last);
  }

  ApiResult<Response> evict(const StoredObject& pod) {
    if (auto removed = remove(pod, JsonView{body_}["deleteOptions"]); !removed) return removed;
    const StoredObject* marked = writer_.cluster().find(pod.key);
    if (marked != nullptr && marked != &pod) {
      const Condition evicted{"DisruptionTarget", "True", "EvictionByEvictionAPI", "Eviction API: evicting"};
      const json::array conditions = with_condition(marked->conditions(), evicted, writer_.now().wall);
      writer_.patch(*marked, {{"status", {{"conditions", conditions}}}});
    }
    return success(201);
  }

  Writer& writer_;
  const RequestInfo& target_;
  const Request& request_;
  json::value body_;
  bool dry_run_ = request_.query.contains("dryRun");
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
  auto body = read_body(request);
  if (!body) return body.error();
  return Verbs{writer, target, request, std::move(*body)}.serve();
}

Response with_warnings(Response response, const Diagnostics& warnings) {
  for (const manifests::Diagnostic& warning : warnings) {
    if (response.warnings.size() < kMostWarnings) response.warnings.push_back(warning.field + ": " + warning.message);
  }
  return response;
}

}  // namespace podkeeper::coordinator
