#include "coordinator/server/filter.h"

#include "api/kube/paths.h"
#include "manifests/columns/columns.h"

namespace podkeeper::coordinator {

ApiResult<Target> Target::parse(std::string_view path) {
  for (const manifests::Kind& kind : manifests::all_kinds()) {
    const std::string prefix = api::group_path(kind) + "/";
    if (!path.starts_with(prefix)) continue;
    auto steps = split(path.substr(prefix.size()), '/');
    Target target{&kind, {std::string{kind.name}}};
    if (kind.namespaced && steps.size() > 2 && steps.front() == "namespaces") {
      target.key.ns = steps[1];
      steps.erase(steps.begin(), steps.begin() + 2);
    }
    const bool lacks_space = kind.namespaced && target.key.ns.empty() && steps.size() > 1;
    if (steps.front() != kind.plural || steps.size() > 3 || lacks_space ||
        (steps.size() == 3 && kind.name == "Namespace" && steps[2] != "status"))
      continue;
    steps.resize(3);
    target.key.name = steps[1];
    target.subresource = steps[2];
    return target;
  }
  return ApiError{404, "podkeeper does not serve " + quote(path) + "; `kubectl api-resources` lists what it does"};
}

ApiResult<Filter> Filter::parse(const Target& target, const api::Request& request) {
  Filter filter;
  filter.target_ = target;
  filter.wants_table_ = request.header("accept").find("as=Table") != std::string_view::npos;
  filter.wants_whole_rows_ = request.parameter("includeObject") == "Object";
  // `kubectl delete` waits for the name to go, and would wait for ever on a StatefulSet's next pod if that came between
  // its last look at the uid and its list. Only this wait names a resourceVersion.
  filter.wants_only_leavers_ =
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

bool Filter::matches(const StoredObject& item) const {
  const ObjectKey& wanted = target_.key;
  if (wants_only_leavers_ && !item.is_deleting()) return false;
  return item.key.kind == wanted.kind && (wanted.ns.empty() || item.key.ns == wanted.ns) &&
         (wanted.name.empty() || item.key.name == wanted.name) && labels_.matches(item.labels()) &&
         std::ranges::all_of(fields_, [&](const FieldTest& test) {
           JsonView field = item.document;
           for (const std::string_view step : split(test.path, '.')) field = field[step];
           return (field.spelling() == test.value || (!field && test.value == "false")) == test.equal;
         });
}

StoredObjects Filter::select(const Cluster& cluster) const {
  StoredObjects items = cluster.list(target_.key.kind, target_.key.ns);
  std::erase_if(items, [this](const StoredObject* item) { return !matches(*item); });
  // Those of one second then read in the order in which they happened.
  if (target_.kind->is_listed_by_age) std::ranges::sort(items, {}, &StoredObject::uid);
  return items;
}

json::value Filter::table_of(const std::vector<JsonView>& documents, const std::string& version, WallTime now) const {
  json::array definitions;
  for (const manifests::Column& column : target_.kind->columns({{}, now})) {
    definitions.push_back({{"name", column.name},
                           {"type", "string"},
                           {"format", column.name == "Name" ? "name" : ""},
                           {"description", ""},
                           {"priority", column.is_wide ? 1 : 0}});
  }
  json::array rows;
  for (const JsonView document : documents) {
    json::array cells;
    for (const manifests::Column& column : target_.kind->columns({document, now}))
      cells.emplace_back(printable(column.text));
    const json::value partial{{"kind", "PartialObjectMetadata"},
                              {"apiVersion", "meta.k8s.io/v1"},
                              {"metadata", document["metadata"].value()}};
    rows.push_back({{"cells", std::move(cells)}, {"object", wants_whole_rows_ ? document.value() : partial}});
  }
  return {{"kind", "Table"},
          {"apiVersion", "meta.k8s.io/v1"},
          {"metadata", {{"resourceVersion", version}}},
          {"columnDefinitions", std::move(definitions)},
          {"rows", std::move(rows)}};
}

json::value Filter::show(const json::value& document, WallTime now) const {
  return wants_table_ ? table_of({JsonView{document}}, JsonView{document}["metadata"]["resourceVersion"].string(), now)
                      : document;
}

json::value Filter::show_list(const StoredObjects& items, std::int64_t revision, WallTime now) const {
  std::vector<JsonView> documents;
  for (const StoredObject* item : items) documents.emplace_back(item->document);
  if (wants_table_) return table_of(documents, std::to_string(revision), now);
  json::object list{{"kind", target_.key.kind + "List"},
                    {"apiVersion", target_.kind->api_version},
                    {"metadata", {{"resourceVersion", std::to_string(revision)}}}};
  json::array& listed = array_at(list, "items");
  for (const JsonView document : documents) listed.push_back(document.value());
  return list;
}

}  // namespace podkeeper::coordinator
