#include "coordinator/auth/audit.h"

#include "base/json_fields.h"
#include "base/os/host.h"
#include "coordinator/auth/reviews.h"
#include "coordinator/auth/routes.h"
#include "coordinator/model/plan.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::int64_t kRefusalsAtOnce = 1000;
constexpr Duration kTimeForARefusal = 10s;
// Of any text that a client can choose without having the right to anything.
constexpr std::size_t kLongestRefusedText = 512;

bool is_refusal(std::int64_t code) { return code == 401 || code == 403; }

// Writes that programs make all day, and that say nothing of anyone's intent.
bool is_routine(std::string_view verb, std::string_view resource) {
  return has_word("leases events", resource) && !verb.starts_with("delete");
}

bool is_worth_a_line(const RequestInfo& info) {
  if (info.node_route) return has_word("join directory", info.node_route->what);
  // Reviews and paths that are not served change nothing, and anyone could fill the log with them.
  if (info.kind == nullptr && (info.own_route.empty() || info.own_route == "relay")) return false;
  return !has_word("get list watch", action_of(info).verb);
}

json::object object_reference(const RequestInfo& info, std::size_t longest) {
  json::object reference;
  for (const auto& [field, text] :
       std::initializer_list<std::pair<const char*, std::string_view>>{{"resource", info.resource},
                                                                       {"namespace", info.key.ns},
                                                                       {"name", info.key.name},
                                                                       {"apiGroup", info.group},
                                                                       {"apiVersion", info.version},
                                                                       {"subresource", info.subresource}}) {
    if (!text.empty()) reference[field] = text.substr(0, longest);
  }
  return reference;
}

// A certificate that has been revoked, or has expired, still tells whose it is.
User sender_of(const Access& access, const api::Request& request) {
  return access.sender.role == User::Role::kAnonymous && request.peer ? User{request.peer->name} : access.sender;
}

json::object event_for(const Access& access, const api::Request& request) {
  const RequestInfo& info = access.info;
  const std::size_t longest = access.verdict ? std::string::npos : kLongestRefusedText;
  json::object event{{"kind", "Event"},
                     {"apiVersion", "audit.k8s.io/v1"},
                     {"level", "Metadata"},
                     {"auditID", random_uuid()},
                     {"stage", "ResponseComplete"},
                     {"requestURI", request.target().substr(0, longest)},
                     {"verb", info.verb.substr(0, longest)},
                     {"user", user_info(sender_of(access, request))}};
  if (info.user.name != access.sender.name) event["impersonatedUser"] = user_info(info.user);
  if (!request.origin.address.empty()) event["sourceIPs"] = to_json(std::vector{request.origin.address});
  event["userAgent"] = request.header("user-agent").substr(0, kLongestRefusedText);
  if (!info.resource.empty()) event["objectRef"] = object_reference(info, longest);
  event["requestReceivedTimestamp"] = format_rfc3339_micro(wall_now());
  json::object& annotations = object_at(event, "annotations");
  annotations["authorization.k8s.io/decision"] = access.verdict ? "allow" : "forbid";
  if (!access.verdict) annotations["authorization.k8s.io/reason"] = access.verdict.error().message.substr(0, longest);
  return event;
}

// Nothing for a change that only keeps the coordinator's own books.
std::optional<json::object> event_about(const Change& change, json::object event) {
  const StoredObject& object = change.object();
  const bool is_deletion = !change.after || (object.is_deleting() && !(change.before && change.before->is_deleting()));
  const char* verb = is_deletion ? "delete" : (change.before ? "update" : "create");
  RequestInfo about{.group = std::string{object.kind.group()},
                    .version = "v1",
                    .resource = std::string{object.kind.plural},
                    .key = object.key};
  if (const auto* credential = if_a<Credential>(&object)) {
    about = {.resource = "credentials", .key = object.key};
    object_at(event, "annotations")["podkeeper/holder"] = credential->user;
  }
  if (about.resource.empty() || is_routine(verb, about.resource)) return std::nullopt;
  event["verb"] = verb;
  event["objectRef"] = object_reference(about, std::string::npos);
  return event;
}

}  // namespace

class Audit::Entry final : public api::Exchange {
 public:
  Entry(Audit& audit, const Access& access, const api::Request& request, api::ExchangePtr client)
      : audit_{audit.self_},
        client_{std::move(client)},
        event_{event_for(access, request)},
        sender_{sender_of(access, request).name},
        needs_a_change_{access.info.node_route || is_routine(access.info.verb, access.info.resource)} {}
  Entry(const Entry&) = delete;
  // The client is told the same.
  ~Entry() override { finish(503); }

  // A request whose path names no object gets a line for each one that it has changed.
  void name_objects(const std::vector<Change>& changes) {
    for (const Change& change : changes) {
      if (auto event = event_about(change, event_)) events_.push_back(std::move(*event));
    }
  }

  void respond(const api::Response& response) override {
    // No refusal quotes an object's data.
    if (response.status == 403) {
      const json::value status = parse_json(response.body).value_or({});
      refusal_ = JsonView{status}["message"].text().substr(0, kLongestRefusedText);
    }
    finish(response.status);
    client_->respond(response);
  }
  std::unique_ptr<api::Connection> take_connection() override {
    event_["stage"] = "ResponseStarted";
    finish(101);
    return client_->take_connection();
  }
  void begin_stream(std::string_view content_type, Callback on_closed, Callback on_drained) override {
    event_["stage"] = "ResponseStarted";
    finish(200);
    client_->begin_stream(content_type, std::move(on_closed), std::move(on_drained));
  }
  void send(std::string_view piece) override { client_->send(piece); }
  std::size_t unsent_bytes() const override { return client_->unsent_bytes(); }
  void end_stream() override { client_->end_stream(); }
  void continue_as(std::optional<api::Peer> peer, api::Origin origin) override {
    client_->continue_as(std::move(peer), std::move(origin));
  }
  std::weak_ptr<const UniqueFd> socket() const override { return client_->socket(); }

 private:
  void finish(int code) {
    const auto audit = std::exchange(audit_, {}).lock();
    if (!audit) return;
    if (events_.empty() && (!needs_a_change_ || is_refusal(code))) events_.push_back(std::move(event_));
    for (json::object& event : events_) {
      event["responseStatus"] = {{"metadata", json::object{}}, {"code", code}};
      if (!refusal_.empty()) object_at(event, "responseStatus")["message"] = refusal_;
      (*audit)->write(std::move(event), sender_);
    }
  }

  std::weak_ptr<Audit*> audit_;  // Empty once the line is written.
  api::ExchangePtr client_;
  json::object event_;
  std::vector<json::object> events_;
  std::string sender_;
  std::string refusal_;
  bool needs_a_change_;
};

void Audit::record(const Access& access, const api::Request& request, const api::ExchangePtr& exchange,
                   const std::function<std::vector<Change>(const api::ExchangePtr&)>& serve) {
  const bool is_recorded = access.verdict ? is_worth_a_line(access.info) : is_refusal(access.verdict.error().code);
  if (!sink_ || !is_recorded) return void(serve(exchange));
  const auto entry = std::make_shared<Entry>(*this, access, request, exchange);
  // A request that has changed something is answered only later, once that is durable.
  const std::vector<Change> changes = serve(entry);
  if (access.info.key.name.empty()) entry->name_objects(changes);
}

void Audit::write(json::object event, const std::string& sender) {
  if (is_refusal(number_in(JsonView{event["responseStatus"]}["code"]))) {
    const Instant now = monotonic_now();
    std::erase_if(refusals_,
                  [now](const auto& user) { return user.second.paid_until < now && user.second.left_out == 0; });
    Refusals& refusals = refusals_[sender];
    if (refusals.paid_until >= now + kRefusalsAtOnce * kTimeForARefusal) return void(++refusals.left_out);
    refusals.paid_until = std::max(refusals.paid_until, now) + kTimeForARefusal;
    if (const std::int64_t count = std::exchange(refusals.left_out, 0))
      object_at(event, "annotations")["podkeeper/refusals-left-out"] = std::to_string(count);
  }
  event["stageTimestamp"] = format_rfc3339_micro(wall_now());
  sink_(repair_utf8(to_text(json::value(std::move(event)))));
}

}  // namespace podkeeper::coordinator
