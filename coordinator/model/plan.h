// What a controller wants done about one object.
#pragma once

#include "coordinator/model/cluster.h"
#include "coordinator/model/names.h"
#include "coordinator/model/settings.h"

namespace podkeeper::coordinator {

// A controller's whole input. It always shows the controller's own earlier writes, so no controller needs a memory.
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

// A document of the key's kind, with its name and namespace unless they are empty, and these other fields.
json::value new_document(const ObjectKey& key, const json::object& fields = {});
// An ObjectReference, as in a volume's claimRef.
json::value reference_to_object(const ObjectKey& key, const std::string& uid);
json::object& annotations_in(json::value& document);
json::object& labels_in(json::value& document);

// Adds or replaces a condition. Its lastTransitionTime stays unless its status changes.
json::array with_condition(JsonView conditions, const Condition& condition, WallTime now);
json::object& set_condition(json::value& conditions, const Condition& condition, WallTime now);
json::array without_condition(JsonView conditions, std::string_view type);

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
  // An event about the object. With `names_created`, the name that the last Create gave its object ends the message.
  struct Note {
    bool warning;
    std::string reason;
    std::string message;
    bool is_lasting = false;  // It describes a lasting state, so a repeat within seconds is not recorded.
    bool names_created = false;
    std::string about;  // The uid of another object.
  };
  using Step = std::variant<Create, Put, Patch, SetStatus, Delete, Erase, Note>;

  void create(json::value document) { steps.emplace_back(Create{std::move(document)}); }
  void put(json::value document) { steps.emplace_back(Put{std::move(document)}); }
  void patch(const StoredObject& object, json::value merge) { steps.emplace_back(Patch{object.key, std::move(merge)}); }
  void set_metadata(const StoredObject& object, std::string_view field, json::value value);
  // Null removes the annotation.
  void annotate(const StoredObject& object, std::string_view name, const json::value& value);
  void set_condition(const StoredObject& object, const Condition& condition, WallTime now);
  void set_status(const StoredObject& object, json::value status);
  void add_finalizer(const StoredObject& object, std::string_view name);
  void drop_finalizer(const StoredObject& object, std::string_view name);
  void remove(const StoredObject& object, std::optional<std::int64_t> grace = std::nullopt) {
    steps.emplace_back(Delete{object.key, grace});
  }
  // Removes a pod, and says why in its status.
  void disrupt(const Pod& pod, const std::string& reason, const std::string& message, WallTime now);
  // Removes it at once, whatever its finalizers.
  void erase(const StoredObject& object) { steps.emplace_back(Erase{object.key}); }
  void note(std::string reason, std::string message) {
    steps.emplace_back(Note{false, std::move(reason), std::move(message)});
  }
  void warn(std::string reason, std::string message) {
    steps.emplace_back(Note{true, std::move(reason), std::move(message)});
  }
  // An event about another object, unless that is null.
  void note_on(const StoredObject* object, Note note);
  // An event about a lasting state. It does not expire for as long as the controller keeps giving it.
  void explain(std::string reason, std::string message, bool is_warning = true);
  // An event about the pod's StatefulSet, if it has one.
  void note_on_set(const Pod& pod, Note note);
  void look_again_in(Duration delay) { again_in = std::min(delay, again_in.value_or(delay)); }

  std::vector<Step> steps;
  std::optional<Duration> again_in;
};

}  // namespace podkeeper::coordinator
