#include "coordinator/server/watches.h"

#include "coordinator/server/lists.h"

namespace podkeeper::coordinator {
namespace {

std::string event_line(const char* type, const std::string& object) {
  return std::string{R"({"type":")"}.append(type).append(R"(","object":)").append(object).append("}\n");
}

std::string bookmark_line(const Filter& filter, std::int64_t revision, bool ends_initial_events) {
  json::value bookmark = new_document({filter.scope().kind});
  object_at(bookmark, "metadata")["resourceVersion"] = std::to_string(revision);
  if (ends_initial_events) annotations_in(bookmark)["k8s.io/initial-events-end"] = "true";
  return event_line("BOOKMARK", to_text(filter.show(std::move(bookmark), wall_now())));
}

ApiResult<std::int64_t> revision_to_watch_from(const api::Request& request) {
  const std::string_view match = request.parameter("resourceVersionMatch");
  if (match != (request.query.contains("sendInitialEvents") ? "NotOlderThan" : ""))
    return invalid_option("resourceVersionMatch", "must be NotOlderThan with sendInitialEvents, and absent without it");
  return wanted_revision(request);
}

// An object that begins or ceases to match is, to this watcher, added or deleted.
std::string lines_for(const Filter& filter, const std::vector<Change>& changes) {
  std::string lines;
  for (const Change& change : changes) {
    const bool matched = change.before && filter.matches(*change.before);
    if (change.after && filter.matches(*change.after)) {
      lines += event_line(matched ? "MODIFIED" : "ADDED", filter.show(*change.after, wall_now()));
    } else if (matched) {
      json::value last = change.before->whole();
      object_at(last, "metadata")["resourceVersion"] = std::to_string(change.revision);
      lines += event_line("DELETED", to_text(filter.show(std::move(last), wall_now())));
    }
  }
  return lines;
}

}  // namespace

void Watches::start(const Filter& filter, const api::Request& request, const api::ExchangePtr& exchange) {
  const auto version = revision_to_watch_from(request);
  if (!version) return exchange->respond(version.error().response());
  const Ending ending{parse_integer(request.parameter("timeoutSeconds")), request.flag("allowWatchBookmarks")};
  const bool is_asked = request.query.contains("sendInitialEvents");
  const bool has_initial_events = is_asked ? request.flag("sendInitialEvents") : *version == 0;
  if (!has_initial_events && *version != 0) return open(filter, exchange, "", *version, ending);
  const std::int64_t revision = registry_.revision();
  if (*version > revision) return exchange->respond(revision_too_new(*version, revision).response());

  const auto render = [filter, revision, has_bookmark = has_initial_events && is_asked && ending.has_bookmark,
                       candidates = has_initial_events ? filter.candidates(registry_.cluster())
                                                       : std::vector<StoredObjectPtr>{}] {
    api::Response opening;
    for (const StoredObject* object : filter.select(candidates))
      opening.body += event_line("ADDED", filter.show(*object, wall_now()));
    if (has_bookmark) opening.body += bookmark_line(filter, revision, true);
    return opening;
  };
  store_.when_durable([=, this](const Result<void>& saved) {
    if (!saved) return start(filter, request, exchange);
    renderer_.run(render,
                  [=, this](const api::Response& opening) { open(filter, exchange, opening.body, revision, ending); });
  });
}

void Watches::open(const Filter& filter, const api::ExchangePtr& exchange, const std::string& opening,
                   std::int64_t after, Ending ending) {
  const auto missed = store_.changes_since(after);
  const std::string lines =
      missed
          ? opening + lines_for(filter, *missed)
          : event_line("ERROR", to_text(ApiError{410, "too old resource version: " + std::to_string(after)}.status()));
  const auto watch = watches_.emplace(watches_.end(), filter, exchange, lines.size() + kLargestBacklog);
  watch->timeout.emplace(loop_, [this, watch, has_bookmark = missed && ending.has_bookmark] {
    // The client's next watch then starts within the history, however long its own objects have been quiet.
    if (has_bookmark) watch->exchange->send(bookmark_line(watch->filter, store_.durable_revision(), false));
    watch->exchange->end_stream();
    watches_.erase(watch);
  });
  if (ending.seconds > 0 || !missed)
    watch->timeout->set(monotonic_now() + (missed ? clamped_seconds(*ending.seconds) : 0s));
  exchange->begin_stream(api::kJson, [this, watch] { watches_.erase(watch); }, nullptr);
  exchange->send(lines);
  // Nothing may follow the error.
  if (!missed) exchange->end_stream();
}

void Watches::broadcast(const std::vector<Change>& changes) {
  watches_.remove_if([&](const Watch& watch) {
    if (watch.exchange->unsent_bytes() > watch.allowed_backlog) {
      watch.exchange->hang_up();
      return true;
    }
    watch.exchange->send(lines_for(watch.filter, changes));
    return false;
  });
}

}  // namespace podkeeper::coordinator
