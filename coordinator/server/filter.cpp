#include "coordinator/server/filter.h"

namespace podkeeper::coordinator {

ApiResult<Filter> Filter::parse(const RequestInfo& target, const api::Request& request) {
  Filter filter;
  filter.kind_ = target.kind;
  filter.key_ = target.key;
  filter.wants_table_ = request.header("accept").find("as=Table") != std::string_view::npos;
  filter.wants_whole_rows_ = request.parameter("includeObject") == "Object";
  // `kubectl delete` waits for the name to go, and would wait for ever on a StatefulSet's next pod if that came between
  // its last look at the uid and its list. Only this wait names a resourceVersion.
  filter.wants_only_deleting_ =
      request.header("kubectl-command") == "kubectl delete" && request.query.contains("resourceVersion");
  auto labels = manifests::Selector::parse(request.parameter("labelSelector"));
  if (!labels) return ApiError{400, labels.error().message};
  filter.labels_ = std::move(*labels);
  auto selectable = words(target.kind->selectable_fields);
  selectable.insert(selectable.end(), {"metadata.name", "metadata.namespace"});
  for (const std::string_view test : split(request.parameter("fieldSelector"), ',')) {
    if (test.empty()) continue;
    const std::string_view path = test.substr(0, test.find_first_of("!="));
    const std::string_view verb =
        test.substr(path.size(), test.substr(path.size() + (path == test ? 0 : 1)).starts_with('=') ? 2 : 1);
    if (!verb.ends_with('=') || std::ranges::count(selectable, path) == 0)
      return ApiError{400, "field selector " + quote(test) + " must compare one of " + join(selectable, ", ")};
    filter.fields_.push_back({std::string{path}, std::string{test.substr(path.size() + verb.size())}, verb != "!="});
  }
  return filter;
}

bool Filter::matches(const StoredObject& object) const {
  if (wants_only_deleting_ && !object.is_deleting()) return false;
  return object.key.kind == key_.kind && (key_.ns.empty() || object.key.ns == key_.ns) &&
         (key_.name.empty() || object.key.name == key_.name) && labels_.matches(object.labels()) &&
         std::ranges::all_of(fields_, [&](const FieldTest& test) {
           JsonView field = object.document;
           for (const std::string_view step : split(test.path, '.')) field = field[step];
           return (field.spelling() == test.value || (!field && test.value == "false")) == test.equal;
         });
}

StoredObjects Filter::select(const std::vector<StoredObjectPtr>& candidates) const {
  StoredObjects objects;
  for (const StoredObjectPtr& object : candidates) {
    if (matches(*object)) objects.push_back(object.get());
  }
  // By their uids, those of one second are in the order in which they happened.
  if (kind_->is_listed_by_age) std::ranges::sort(objects, {}, &StoredObject::uid);
  return objects;
}

json::object Filter::empty_table(const std::string& version) const {
  json::array definitions;
  for (const manifests::Column& column : kind_->columns({})) {
    definitions.push_back({{"name", column.name},
                           {"type", "string"},
                           {"format", column.name == "Name" ? "name" : ""},
                           {"description", ""},
                           {"priority", column.is_wide ? 1 : 0}});
  }
  return {{"kind", "Table"},
          {"apiVersion", "meta.k8s.io/v1"},
          {"metadata", {{"resourceVersion", version}}},
          {"columnDefinitions", std::move(definitions)}};
}

json::value Filter::row_of(JsonView document, WallTime now) const {
  json::array cells;
  for (const manifests::Column& column : kind_->columns({document, now})) cells.emplace_back(printable(column.text));
  const json::value partial{
      {"kind", "PartialObjectMetadata"}, {"apiVersion", "meta.k8s.io/v1"}, {"metadata", document["metadata"].value()}};
  return {{"cells", std::move(cells)}, {"object", wants_whole_rows_ ? document.value() : partial}};
}

json::value Filter::show(const json::value& document, WallTime now) const {
  if (!wants_table_) return document;
  json::object table = empty_table(JsonView{document}["metadata"]["resourceVersion"].string());
  array_at(table, "rows").push_back(row_of(document, now));
  return table;
}

// Each item goes straight into the text, so that a large list is not in memory as JSON too.
std::string Filter::show_list(const StoredObjects& objects, std::int64_t revision, WallTime now) const {
  const std::string version = std::to_string(revision);
  json::object head{{"kind", key_.kind + "List"}, {"apiVersion", kind_->api_version}};
  object_at(head, "metadata")["resourceVersion"] = version;
  std::string text = to_text(wants_table_ ? empty_table(version) : head);
  text.back() = ',';
  text += wants_table_ ? R"("rows":[)" : R"("items":[)";
  for (const StoredObject* object : objects) {
    if (object != objects.front()) text += ',';
    text += wants_table_ ? to_text(row_of(object->document, now)) : to_text(object->document);
  }
  text += "]}\n";
  return text;
}

}  // namespace podkeeper::coordinator
