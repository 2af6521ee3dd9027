#include "coordinator/server/watches.h"

namespace podkeeper::coordinator {
namespace {

std::string event_line(const char* type, json::value object) {
  return to_text({{"type", type}, {"object", std::move(object)}}) + "\n";
}

// An object that begins or ceases to match is, to this watcher, added or deleted.
std::string lines_for(const Filter& filter, const std::vector<Change>& changes) {
  std::string lines;
  for (const Change& change : changes) {
    const bool matched = change.before && filter.matches(*change.before);
    if (change.after && filter.matches(*change.after)) {
      lines += event_line(matched ? "MODIFIED" : "ADDED", filter.show(change.after->document, wall_now()));
    } else if (matched) {
      json::value last = change.before->document;
      object_at(last, "metadata")["resourceVersion"] = std::to_string(change.revision);
      lines += event_line("DELETED", filter.show(last, wall_now()));
    }
  }
  return lines;
}

}  // namespace

void Watches::start(const Filter& filter, const api::Request& request, const api::ExchangePtr& exchange) {
  const auto refuse = [&](int code, const std::string& why) { exchange->respond(ApiError{code, why}.response()); };
  if (request.flag("sendInitialEvents")) return refuse(422, "sendInitialEvents is not supported; list, then watch");
  const std::string_view given = request.parameter("resourceVersion");
  const auto version = given.empty() ? 0 : parse_integer(given);
  if (!version) return refuse(400, "resourceVersion " + quote(given) + " is not one of this server's");
  const auto seconds = parse_integer(request.parameter("timeoutSeconds"));
  if (version != 0) return open(filter, exchange, "", *version, seconds);

  const auto render = [filter, candidates = filter.candidates(registry_.cluster())] {
    api::Response opening;
    for (const StoredObject* object : filter.select(candidates))
      opening.body += event_line("ADDED", filter.show(object->document, wall_now()));
    return opening;
  };
  store_.when_durable([=, this, revision = registry_.revision()](const Result<void>& saved) {
    if (!saved) return start(filter, request, exchange);
    renderer_.run(render,
                  [=, this](const api::Response& opening) { open(filter, exchange, opening.body, revision, seconds); });
  });
}

void Watches::open(const Filter& filter, const api::ExchangePtr& exchange, const std::string& opening,
                   std::int64_t after, std::optional<std::int64_t> seconds) {
  const auto missed = store_.changes_since(after);
  const std::string lines =
      missed ? opening + lines_for(filter, *missed)
             : event_line("ERROR", ApiError{410, "too old resource version: " + std::to_string(after)}.status());
  const auto watch = watches_.emplace(watches_.end(), filter, exchange, lines.size() + kLargestBacklog);
  watch->timeout.emplace(loop_, [this, watch] {
    watch->exchange->end_stream();
    watches_.erase(watch);
  });
  if (seconds > 0 || !missed) watch->timeout->set(monotonic_now() + (missed ? clamped_seconds(*seconds) : 0s));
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
