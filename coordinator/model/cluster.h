// Every object of the cluster, in memory and indexed. This is all that controllers read.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "base/time.h"
#include "manifests/objects/manifest_file.h"
#include "manifests/values/resources.h"

namespace podkeeper::coordinator {

using manifests::ObjectKey;
using manifests::Resources;

// One version of an object.
struct StoredObject {
  StoredObject(json::value content, Instant now);

  JsonView operator[](std::string_view field) const { return JsonView{document}[field]; }
  JsonView metadata() const { return (*this)["metadata"]; }
  JsonView spec() const { return (*this)["spec"]; }
  JsonView status() const { return (*this)["status"]; }
  JsonView labels() const { return metadata()["labels"]; }
  JsonView annotation(std::string_view name) const { return metadata()["annotations"][name]; }
  JsonView condition(std::string_view type) const { return status()["conditions"].item_with("type", type); }
  bool is_ready() const { return is_ready_; }
  bool is_deleting() const { return is_deleting_; }
  bool has_finalizer(std::string_view name) const;
  // The reference to the owner that controls it.
  JsonView controller() const;

  // These are of pods.
  bool is_finished() const { return is_finished_; }
  bool is_active() const { return !is_finished() && !is_deleting(); }
  // Its deletion waits for no word from its node, and only a finalizer keeps it.
  bool is_written_off() const { return metadata()["deletionGracePeriodSeconds"].integer() == 0; }
  bool may_have_processes() const { return is_placed && !is_finished() && !is_written_off(); }
  bool is_mirror() const;
  std::int64_t priority() const { return spec()["priority"].integer().value_or(0); }
  std::vector<ObjectKey> claims() const;

  // Of an EndpointSlice.
  ObjectKey service() const { return {"Service", key.ns, labels()[manifests::kServiceNameLabel].string()}; }

  json::value document;
  ObjectKey key;
  std::string uid;    // Of two objects, the later one's sorts later.
  Instant stored_at;  // Or loaded at, if an earlier coordinator stored it.
  std::string node;
  bool is_placed = false;     // Its node may be told of it. One that names its own node is vetted first.
  bool uses_network = false;  // A Service, or a pod that has been given an address.
  Resources requests;
  std::vector<manifests::HostPort> ports;
  Resources allocatable;  // These two are of nodes.
  bool is_tainted = false;

 private:
  // A set asks these of each of its pods, several times in every pass.
  bool is_ready_ = condition("Ready")["status"].text() == "True";
  bool is_deleting_ = static_cast<bool>(metadata()["deletionTimestamp"]);
  bool is_finished_ = manifests::is_final_phase(status()["phase"].text());
};

// The N of a pod named SET-N.
std::optional<std::int64_t> ordinal_of(const StoredObject& pod, std::string_view set_name);

using StoredObjectPtr = std::shared_ptr<const StoredObject>;
// These last until the next write.
using StoredObjects = std::vector<const StoredObject*>;

struct Change {
  StoredObjectPtr before;
  StoredObjectPtr after;
  std::int64_t revision = 0;

  const StoredObject& item() const { return after ? *after : *before; }
  // Whether more than its status has changed.
  bool is_essential() const;
};

// What the placed and unfinished pods of a node come to.
struct NodeLoad {
  Resources requested;
  std::int64_t pods = 0;
  std::unordered_map<std::string, std::int64_t> active_by_controller;
};

class Cluster {
 public:
  const StoredObject* find(const ObjectKey& key) const { return share(key).get(); }
  StoredObjectPtr share(const ObjectKey& key) const;
  const StoredObject* find_uid(std::string_view uid) const;
  const StoredObject* find_node(const std::string& name) const { return find({"Node", "", name}); }
  // In the order of their keys, as are the rest. With no namespace, from all.
  StoredObjects list(const std::string& kind, const std::string& ns = "") const;

  StoredObjects dependents(std::string_view uid, std::string_view kind = "") const;
  StoredObjects without_controller(const std::string& kind, const std::string& ns) const;
  StoredObjects nodes() const { return tagged("node"); }
  StoredObjects pods_on(const std::string& node) const { return tagged("on " + node); }
  StoredObjects pods_with_ports_on(const std::string& node) const { return tagged("ports " + node); }
  StoredObjects pods_nominated_to(const std::string& node) const { return tagged("nominated " + node); }
  StoredObjects pods_using(const ObjectKey& claim) const { return tagged("claim " + claim.describe()); }
  StoredObjects unplaced_pods_using(const ObjectKey& claim) const { return tagged("awaited " + claim.describe()); }
  // Those that are bound, and keep other pods away.
  StoredObjects repellent_pods() const { return tagged("repellent"); }
  // Those for IPv4.
  StoredObjects slices_of(const ObjectKey& service) const { return tagged("slice " + service.describe()); }
  // Those that the claim could be bound to, or is.
  StoredObjects volumes_for(const StoredObject& claim) const;
  bool has_used_shared_volume() const { return tagged_.contains("used shared volume"); }
  // Of the pods of this pod's StatefulSet that may have processes, the one with the highest ordinal; or null.
  const StoredObject* highest_running_sibling(const StoredObject& pod) const;
  bool uses_network() const { return tagged_.contains("network"); }
  const NodeLoad& load(const std::string& node) const;

  // Null removes it.
  void set(const ObjectKey& key, const StoredObjectPtr& item);
  const std::map<ObjectKey, StoredObjectPtr>& all() const { return items_; }

 private:
  struct ByKey {
    bool operator()(const StoredObject* left, const StoredObject* right) const { return left->key < right->key; }
  };

  StoredObjects tagged(const std::string& tag) const;
  void index(const StoredObject& item, bool present);
  void index_ordinal(const StoredObject& pod, bool present);

  std::map<ObjectKey, StoredObjectPtr> items_;
  std::unordered_map<std::string, std::set<const StoredObject*, ByKey>> tagged_;
  std::unordered_map<std::string, NodeLoad> loads_;
  std::unordered_map<std::string, std::map<std::int64_t, const StoredObject*>> running_by_set_;  // And then by ordinal.
};

}  // namespace podkeeper::coordinator
