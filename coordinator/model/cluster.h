// Every object of the cluster, in memory and indexed. This is all that controllers read.
#pragma once

#include <map>
#include <unordered_map>

#include "coordinator/model/access.h"
#include "coordinator/model/node.h"
#include "coordinator/model/pod.h"
#include "coordinator/model/service.h"
#include "coordinator/model/storage.h"
#include "coordinator/model/workloads.h"

namespace podkeeper::coordinator {

struct Change {
  StoredObjectPtr before;  // Null if the object is new.
  StoredObjectPtr after;   // Null if it is gone.
  std::int64_t revision = 0;
  std::string author;  // The name of the user or the controller that made the change.

  const StoredObject& object() const { return after ? *after : *before; }
  // Whether more than its status has changed. A pod's placement and its end count too.
  bool is_essential() const;

  mutable std::optional<bool> known_essential;  // Each trigger asks, and the answer compares two documents.
};

// A whole cluster, as a database or a backup holds it.
struct Snapshot {
  std::int64_t revision = 0;
  std::vector<json::value> documents;
};

// The certificate authority is stored with the objects, as a kind that the API does not serve.
inline ObjectKey authority_key() { return {"Authority", "", "cluster"}; }

// What the placed and unfinished pods of a node add up to.
struct NodeLoad {
  Resources requested;
  std::int64_t pods = 0;
  std::unordered_map<std::string, std::int64_t> active_by_controller;
};

// Lists are in the order of their keys.
class Cluster {
 public:
  StoredObjectPtr share(const ObjectKey& key) const;
  template <class T = StoredObject>
  const T* find(const ObjectKey& key) const {
    return if_a<T>(share(key).get());
  }
  template <class T>
  const T* find(const std::string& ns, std::string_view name) const {
    return find<T>({T::kKind, ns, std::string{name}});
  }
  template <class T = StoredObject>
  const T* find_uid(std::string_view uid) const {
    return if_a<T>(first_tagged("uid " + std::string{uid}));
  }
  const Node* find_node(std::string_view name) const { return find<Node>("", name); }
  const StoredObject* find_namespace(const std::string& name) const { return find({"Namespace", "", name}); }

  // With no namespace, these list the objects of all namespaces.
  StoredObjects list(const std::string& kind, const std::string& ns = "") const;
  template <class T>
  ListOf<T> list(const std::string& ns = "") const {
    return only<T>(list(T::kKind, ns));
  }
  // Its objects outlive later writes, and another thread may read them.
  std::vector<StoredObjectPtr> snapshot(const std::string& kind, const std::string& ns) const;

  template <class T = StoredObject>
  ListOf<T> dependents(std::string_view uid) const {
    return tagged<T>("owner " + std::string{uid});
  }
  template <class T>
  ListOf<T> without_controller(const std::string& ns) const {
    return tagged<T>(std::string{"free "} + T::kKind + " " + ns);
  }
  // See StoredObject::add_tags().
  template <class T>
  ListOf<T> tagged(const std::string& tag) const {
    const auto found = tagged_.find(tag);
    return found == tagged_.end() ? ListOf<T>{} : only<T>(found->second);
  }
  Nodes nodes() const { return tagged<Node>("node"); }
  Pods pods_on(const std::string& node) const { return tagged<Pod>("on " + node); }
  Pods pods_with_ports_on(const std::string& node) const { return tagged<Pod>("ports " + node); }
  Pods pods_nominated_to(const std::string& node) const { return tagged<Pod>("nominated " + node); }
  Pods pods_using(const ObjectKey& claim) const { return tagged<Pod>("claim " + claim.describe()); }
  Pods unplaced_pods_using(const ObjectKey& claim) const { return tagged<Pod>("awaited " + claim.describe()); }
  // The placed pods that have a required anti-affinity.
  Pods pods_with_anti_affinity() const { return tagged<Pod>("anti-affinity"); }
  // The slices for IPv4.
  ListOf<EndpointSlice> slices_of(const ObjectKey& service) const {
    return tagged<EndpointSlice>("slice " + service.describe());
  }
  // The volumes that the claim could be bound to, or is.
  ListOf<Volume> volumes_for(const Claim& claim) const;
  const PriorityClass* default_priority_class() const;
  bool has_used_shared_volume() const { return tagged_.contains("used shared volume"); }
  // Of the pods of this pod's StatefulSet that may have processes, the one with the highest ordinal; or null.
  const Pod* highest_running_sibling(const Pod& pod) const;
  bool uses_network() const { return tagged_.contains("network"); }
  const NodeLoad& load(const std::string& node) const;

  // Null removes it.
  void set(const ObjectKey& key, const StoredObjectPtr& object);
  const std::map<ObjectKey, StoredObjectPtr>& all() const { return objects_; }

 private:
  struct ByKey {
    bool operator()(const StoredObject* left, const StoredObject* right) const { return left->key < right->key; }
  };

  template <class T>
  static ListOf<T> only(const auto& objects) {
    ListOf<T> found;
    found.reserve(objects.size());
    for (const StoredObject* object : objects) {
      if (const T* typed = if_a<T>(object)) found.push_back(typed);
    }
    return found;
  }
  const StoredObject* first_tagged(const std::string& tag) const;
  void index(const StoredObject& object, bool present);
  void index_load(const Pod& pod, bool present);
  void index_ordinal(const Pod& pod, bool present);

  std::map<ObjectKey, StoredObjectPtr> objects_;
  std::unordered_map<std::string, std::set<const StoredObject*, ByKey>> tagged_;
  std::unordered_map<std::string, NodeLoad> loads_;
  std::unordered_map<std::string, std::map<std::int64_t, const Pod*>> running_by_set_;  // And then by ordinal.
};

}  // namespace podkeeper::coordinator
