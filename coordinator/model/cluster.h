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
struct Item {
  Item(json::value content, Instant now);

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
  ObjectKey service() const { return {"Service", key.space, labels()[manifests::kServiceNameLabel].string()}; }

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
std::optional<std::int64_t> ordinal_of(const Item& pod, std::string_view set_name);

using ItemPtr = std::shared_ptr<const Item>;
// These last until the next write.
using Items = std::vector<const Item*>;

struct Change {
  ItemPtr before;
  ItemPtr after;
  std::int64_t revision = 0;

  const Item& item() const { return after ? *after : *before; }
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
  const Item* find(const ObjectKey& key) const { return share(key).get(); }
  ItemPtr share(const ObjectKey& key) const;
  const Item* find_uid(std::string_view uid) const;
  const Item* find_node(const std::string& name) const { return find({"Node", "", name}); }
  // In the order of their keys, as are the rest. With no namespace, from all.
  Items list(const std::string& kind, const std::string& space = "") const;

  Items dependents(std::string_view uid, std::string_view kind = "") const;
  Items without_controller(const std::string& kind, const std::string& space) const;
  Items nodes() const { return tagged("node"); }
  Items pods_on(const std::string& node) const { return tagged("on " + node); }
  Items pods_with_ports_on(const std::string& node) const { return tagged("ports " + node); }
  Items pods_nominated_to(const std::string& node) const { return tagged("nominated " + node); }
  Items pods_using(const ObjectKey& claim) const { return tagged("claim " + claim.describe()); }
  Items unplaced_pods_using(const ObjectKey& claim) const { return tagged("awaited " + claim.describe()); }
  // Those that are bound, and keep other pods away.
  Items repellent_pods() const { return tagged("repellent"); }
  // Those for IPv4.
  Items slices_of(const ObjectKey& service) const { return tagged("slice " + service.describe()); }
  // Those that the claim could be bound to, or is.
  Items volumes_for(const Item& claim) const;
  bool has_used_shared_volume() const { return tagged_.contains("used shared volume"); }
  // Of the pods of this pod's StatefulSet that may have processes, the one with the highest ordinal; or null.
  const Item* highest_running_sibling(const Item& pod) const;
  bool uses_network() const { return tagged_.contains("network"); }
  const NodeLoad& load(const std::string& node) const;

  // Null removes it.
  void set(const ObjectKey& key, const ItemPtr& item);
  const std::map<ObjectKey, ItemPtr>& all() const { return items_; }

 private:
  struct ByKey {
    bool operator()(const Item* left, const Item* right) const { return left->key < right->key; }
  };

  Items tagged(const std::string& tag) const;
  void index(const Item& item, bool present);
  void index_ordinal(const Item& pod, bool present);

  std::map<ObjectKey, ItemPtr> items_;
  std::unordered_map<std::string, std::set<const Item*, ByKey>> tagged_;
  std::unordered_map<std::string, NodeLoad> loads_;
  std::unordered_map<std::string, std::map<std::int64_t, const Item*>> running_by_set_;  // And then by ordinal.
};

}  // namespace podkeeper::coordinator
