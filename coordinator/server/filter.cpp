#include "coordinator/server/filter.h"

#include "api/kube/events.h"

namespace podkeeper::coordinator {
namespace {

json::value metadata_of(JsonView document) {
  return {
      {"kind", "PartialObjectMetadata"}, {"apiVersion", "meta.k8s.io/v1"}, {"metadata", document["metadata"].value()}};
}

}  // namespace

// The first choice that JSON can give. Every client reads JSON, whatever it asks for.
Filter::Form Filter::form_accepted(std::string_view accept) {
  for (const std::string_view choice : split(accept, ',')) {
    if (choice.find("as=Table") != std::string_view::npos) return Form::kTable;
    if (choice.find("as=PartialObjectMetadata") != std::string_view::npos) return Form::kMetadata;
    if (trim(split(choice, ';').front()) == api::kJson) break;
  }
  return Form::kWhole;
}

ApiResult<Filter> Filter::parse(const RequestInfo& target, const api::Request& request) {
  Filter filter;
  filter.kind_ = target.kind;
  filter.key_ = target.key;
  filter.is_in_events_group_ = target.group == api::kEventsGroup;
  filter.form_ = form_accepted(request.header("accept"));
  filter.row_object_ = request.parameter("includeObject");
  if (filter.form_ == Form::kTable && !filter.row_object_.empty() &&
      !has_word("Metadata None Object", filter.row_object_))
    return ApiError{400, "includeObject must be one of Metadata, None, Object"};
  // `kubectl delete` waits for the name to go, and would wait for ever on a StatefulSet's next pod if that came between
  // its last look at the uid and its list. Only this wait names a resourceVersion, or asks for the initial events.
  filter.wants_only_deleting_ = request.header("kubectl-command") == "kubectl delete" &&
                                (request.query.contains("resourceVersion") || request.flag("sendInitialEvents"));
  auto labels = manifests::Selector::parse(request.parameter("labelSelector"));
  if (!labels) return ApiError{400, labels.error().message};
  filter.labels_ = std::move(*labels);
  const std::string selector{request.parameter("fieldSelector")};
  auto fields =
      manifests::FieldSelector::parse(filter.is_in_events_group_ ? api::core_event_selector(selector) : selector,
                                      target.kind->name, target.kind->selectable_fields);
  if (!fields) return ApiError{400, fields.error().message};
  filter.fields_ = std::move(*fields);
  return filter;
}

bool Filter::matches(const StoredObject& object) const {
  if (wants_only_deleting_ && !object.is_deleting()) return false;
  return object.key.kind == key_.kind && (key_.ns.empty() || object.key.ns == key_.ns) &&
         (key_.name.empty() || object.key.name == key_.name) && labels_.matches(object.labels()) &&
         fields_.matches(object.document);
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

json::value Filter::in_own_group(json::value document) const {
  return is_in_events_group_ ? api::in_events_group(document) : std::move(document);
}

json::object Filter::empty_table(json::object metadata) const {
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
          {"metadata", std::move(metadata)},
          {"columnDefinitions", std::move(definitions)}};
}

json::value Filter::row_of(const json::value& document, WallTime now) const {
  json::array cells;
  for (const manifests::Column& column : kind_->columns({document, now})) cells.emplace_back(printable(column.text));
  json::object row{{"cells", std::move(cells)}, {"object", nullptr}};
  if (row_object_ != "None") row["object"] = row_object_ == "Object" ? in_own_group(document) : metadata_of(document);
  return row;
}

json::value Filter::show(json::value document, WallTime now) const {
  if (form_ == Form::kWhole) return in_own_group(std::move(document));
  if (form_ == Form::kMetadata) return metadata_of(document);
  json::object table = empty_table({{"resourceVersion", JsonView{document}["metadata"]["resourceVersion"].text()}});
  array_at(table, "rows").push_back(row_of(document, now));
  return table;
}

std::string Filter::show(const StoredObject& object, WallTime now) const {
  return form_ == Form::kWhole && !is_in_events_group_ ? object.whole_text() : to_text(show(object.whole(), now));
}

// Each item goes straight into the text, so that a large list is not in memory as JSON too.
std::string Filter::show_list(const StoredObjects& objects, json::object metadata, WallTime now) const {
  json::object head{{"kind", key_.kind + "List"}, {"apiVersion", kind_->api_version}, {"metadata", metadata}};
  if (is_in_events_group_) head["apiVersion"] = api::kEventsApiVersion;
  if (form_ == Form::kMetadata) {
    head["kind"] = "PartialObjectMetadataList";
    head["apiVersion"] = "meta.k8s.io/v1";
  }
  const bool is_table = form_ == Form::kTable;
  std::string text = to_text(is_table ? empty_table(std::move(metadata)) : head);
  text.back() = ',';
  text += is_table ? R"("rows":[)" : R"("items":[)";
  for (const StoredObject* object : objects) {
    if (object != objects.front()) text += ',';
    text += is_table ? to_text(row_of(object->whole(), now)) : show(*object, now);
  }
  text += "]}\n";
  return text;
}

}  // namespace podkeeper::coordinator
