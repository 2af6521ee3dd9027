// NetworkPolicy as the nodes are told of it. The coordinator and the agents both find the pods of a group, so the code
// for that is here.
#pragma once

#include <map>
#include <set>

#include "base/isolation.h"
#include "manifests/values/selector.h"

namespace podkeeper::api {

inline constexpr std::string_view kNamespaceNameLabel = "kubernetes.io/metadata.name";

struct Policies {
  std::vector<Isolation> isolations;
  json::value namespaces;  // The labels of each that has more than its name, by that name.

  bool operator==(const Policies&) const = default;

  static void fields(auto& self, auto visit) {
    visit("isolations", self.isolations);
    visit("namespaces", self.namespaces);
  }
};

// Of a valid NetworkPolicy; one for each of its policyTypes. None for any other kind of object.
std::vector<Isolation> isolations_of(JsonView policy);
// They allow no pod anything.
Policies isolation_of_all();
std::set<std::string> groups_named_in(const std::vector<Isolation>& isolations);

// What the name of a group says: which pods belong to it.
class GroupQuery {
 public:
  // `namespaces` is as in Policies, and must outlive the query.
  GroupQuery(std::string_view name, JsonView namespaces);

  // Empty if its pods may be in several.
  const std::string& only_namespace() const { return namespace_; }
  bool selects(const std::string& ns, JsonView pod);
  // For a pod that it selects.
  void add_members(JsonView pod, Ipv4 address, std::vector<GroupMember>& members) const;

 private:
  bool selects_namespace(const std::string& ns);

  JsonView namespaces_;
  std::string namespace_;
  manifests::Selector namespace_selector_;
  manifests::Selector pod_selector_;
  std::string port_name_;
  std::string protocol_;
  std::map<std::string, bool> known_namespaces_;
};

}  // namespace podkeeper::api
