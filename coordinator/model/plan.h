// What a controller wants done about one object.
#pragma once

#include <variant>

#include "coordinator/model/cluster.h"
#include "coordinator/model/settings.h"

namespace podkeeper::coordinator {

// All that a controller may know. The cluster is never behind its own writes, so nothing need be remembered.
struct ClusterView {
  const Cluster& cluster;
  Moment now;
  const Settings& settings;
};

struct Condition {
  std::string type;
  std::string status;
  std::string reason;
  std::string message;
};

// The list with this one in it, which keeps its time unless its status changes.
json::array with_condition(JsonView conditions, const Condition& condition, WallTime now);
void set_condition(json::value& conditions, const Condition& condition, WallTime now);
json::array without_condition(JsonView conditions, std::string_view type);
WallTime time_in(JsonView stamp);
// For a Lease, of which clients want exactly six digits of a second.
std::string micro_time(WallTime time);

class Plan {
 public:
  struct Create {
    json::value document;
  };
  // Makes or replaces an object that is the coordinator's own, unchecked.
  struct Put {
    json::value document;
  };
  struct Patch {
    ObjectKey key;
    json::value merge;
  };
  struct SetStatus {
    ObjectKey key;
    json::value status;
  };
  struct Delete {
    ObjectKey key;
    std::optional<std::int64_t> grace;
  };
  struct Erase {
    ObjectKey key;
  };
  // An event about the object. With `names_created`, it is of the Create before, whose name ends the message.
  struct Note {
    bool warning;
    std::string reason;
    std::string message;
    bool names_created = false;
    bool is_standing = false;  // It tells of a state, and is not news each time.
    std::string about;         // The uid of another object.
  };
  using Step = std::variant<Create, Put, Patch, SetStatus, Delete, Erase, Note>;

  void create(json::value document) { steps.emplace_back(Create{std::move(document)}); }
  void put(json::value document) { steps.emplace_back(Put{std::move(document)}); }
  void patch(const StoredObject& item, json::value merge) { steps.emplace_back(Patch{item.key, std::move(merge)}); }
  void set_metadata(const StoredObject& item, std::string_view field, json::value value);
  void set_status(const StoredObject& item, json::value status);
  void drop_finalizer(const StoredObject& item, std::string_view name);
  void remove(const StoredObject& item, std::optional<std::int64_t> grace = std::nullopt) {
    steps.emplace_back(Delete{item.key, grace});
  }
  // Removes a pod, and says why in its status.
  void disrupt(const StoredObject& pod, const std::string& reason, const std::string& message, WallTime now);
  // Whatever holds it.
  void erase(const StoredObject& item) { steps.emplace_back(Erase{item.key}); }
  void note(std::string reason, std::string message) {
    steps.emplace_back(Note{false, std::move(reason), std::move(message)});
  }
  void warn(std::string reason, std::string message) {
    steps.emplace_back(Note{true, std::move(reason), std::move(message)});
  }
  // For as long as the controller keeps saying so.
  void explain(std::string reason, std::string message, bool is_warning = true);
  // An event about the pod's StatefulSet, if it has one.
  void tell_set(const StoredObject& pod, Note note);
  void look_again_in(Duration delay) { again_in = std::min(delay, again_in.value_or(delay)); }

  std::vector<Step> steps;
  std::optional<Duration> again_in;
};

}  // namespace podkeeper::coordinator
