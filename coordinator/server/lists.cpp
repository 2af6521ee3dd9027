#include "coordinator/server/lists.h"

#include <ranges>

#include <fmt/core.h>

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostPagedLists = 4;
constexpr Duration kPagedListLifetime = 1min;

struct ListOptions {
  std::int64_t limit = 0;
  std::int64_t revision = 0;
  bool is_exact = false;
  std::optional<api::ContinueToken> after;
};

ApiResult<ListOptions> read_list_options(const api::Request& request) {
  const auto revision = wanted_revision(request);
  if (!revision) return revision.error();
  const auto limit = request.parameter("limit").empty() ? 0 : parse_integer(request.parameter("limit"));
  if (!limit) return ApiError{400, "limit " + quote(request.parameter("limit")) + " must be a whole number"};
  const std::string_view match = request.parameter("resourceVersionMatch");
  const std::string_view token = request.parameter("continue");
  if (request.query.contains("sendInitialEvents")) return invalid_option("sendInitialEvents", "is only for a watch");
  if (!match.empty() && (request.parameter("resourceVersion").empty() || !token.empty()))
    return invalid_option("resourceVersionMatch", "needs a resourceVersion, and cannot be given with continue");
  if (match == "Exact" && *revision == 0) return invalid_option("resourceVersionMatch", "cannot be Exact for 0");
  if (token.empty())
    return ListOptions{*limit, *revision, match == "Exact" || (match.empty() && *revision > 0 && *limit > 0)};
  if (*revision != 0) return ApiError{400, "a resourceVersion cannot be given with continue"};
  const auto after = api::ContinueToken::parse(token);
  if (!after) return ApiError{400, after.error().message};
  return ListOptions{*limit, after->revision, true, *after};
}

api::Response render_page(const Filter& filter, const std::vector<StoredObjectPtr>& candidates,
                          const ListOptions& options) {
  StoredObjects objects = filter.select(candidates);
  if (const auto& last = options.after) {
    std::erase_if(objects, [&](const StoredObject* object) {
      if (object->kind.is_listed_by_age) return object->uid <= last->uid;
      return std::tie(object->key.ns, object->key.name) <= std::tie(last->ns, last->name);
    });
  }
  json::object metadata{{"resourceVersion", std::to_string(options.revision)}};
  if (const std::int64_t rest = std::ssize(objects) - std::max<std::int64_t>(options.limit, 0);
      options.limit > 0 && rest > 0) {
    objects.resize(options.limit);
    const StoredObject& last = *objects.back();
    metadata["continue"] = api::ContinueToken{options.revision, last.key.ns, last.key.name, last.uid}.text();
    if (!filter.has_selector()) metadata["remainingItemCount"] = rest;
  }
  return {200, api::kJson, filter.show_list(objects, std::move(metadata), wall_now())};
}

}  // namespace

ApiResult<std::int64_t> wanted_revision(const api::Request& request) {
  const std::string_view match = request.parameter("resourceVersionMatch");
  if (!match.empty() && match != "Exact" && match != "NotOlderThan")
    return invalid_option("resourceVersionMatch", "must be Exact or NotOlderThan");
  if (const std::string_view seconds = request.parameter("timeoutSeconds"); !seconds.empty() && !parse_integer(seconds))
    return ApiError{400, "timeoutSeconds " + quote(seconds) + " must be a whole number"};
  const std::string_view given = request.parameter("resourceVersion");
  const std::int64_t revision = given.empty() ? 0 : parse_integer(given).value_or(-1);
  if (revision < 0) return ApiError{400, "resourceVersion " + quote(given) + " is not one of this server's"};
  return revision;
}

ApiError revision_too_new(std::int64_t wanted, std::int64_t current) {
  return {.code = 504,
          .message = fmt::format("Too large resource version: {}, current: {}", wanted, current),
          .reason = "Timeout",
          .causes = {{.message = "Too large resource version"}},
          .cause_reason = "ResourceVersionTooLarge"};
}

ApiResult<std::function<api::Response()>> Lists::prepare(const Filter& filter, const api::Request& request) {
  auto options = read_list_options(request);
  if (!options) return options.error();
  if (options->revision > registry_.revision()) return revision_too_new(options->revision, registry_.revision());
  if (!options->is_exact) options->revision = registry_.revision();
  const Objects objects = objects_at(filter, options->revision);
  if (!objects)
    return ApiError{410, fmt::format("too old resource version: {}; start the list again", options->revision)};
  if (options->limit > 0 && std::ssize(*objects) > options->limit) {
    // A revision that is rolled back will come to mean something else.
    store_.when_durable([this, list = Paged{filter.scope(), options->revision, objects}](const Result<void>& saved) {
      if (saved) keep(list);
    });
  }
  return std::function{[filter, objects, options = *options] { return render_page(filter, *objects, options); }};
}

Lists::Objects Lists::objects_at(const Filter& filter, std::int64_t revision) const {
  const ObjectKey& scope = filter.scope();
  for (const Paged& list : paged_) {
    if (list.scope == scope && list.revision == revision) return list.objects;
  }
  std::vector<StoredObjectPtr> objects = filter.candidates(registry_.cluster());
  if (revision != registry_.revision()) {
    const auto changes = store_.all_changes_since(revision);
    if (!changes) return nullptr;
    std::map<ObjectKey, StoredObjectPtr> earlier;
    for (const StoredObjectPtr& object : objects) earlier.emplace_hint(earlier.end(), object->key, object);
    for (const Change& change : std::views::reverse(*changes)) {
      const ObjectKey& key = change.object().key;
      if (key.kind == scope.kind && (scope.ns.empty() || key.ns == scope.ns)) earlier[key] = change.before;
    }
    objects.clear();
    for (const auto& [key, object] : earlier) {
      if (object) objects.push_back(object);
    }
  }
  return std::make_shared<const std::vector<StoredObjectPtr>>(std::move(objects));
}

void Lists::keep(Paged list) {
  std::erase_if(paged_,
                [&](const Paged& other) { return other.scope == list.scope && other.revision == list.revision; });
  paged_.push_back(std::move(list));
  if (paged_.size() > kMostPagedLists) paged_.pop_front();
  expiry_.set(monotonic_now() + kPagedListLifetime);
}

}  // namespace podkeeper::coordinator
