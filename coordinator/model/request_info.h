#pragma once

#include "coordinator/model/stored_object.h"

namespace podkeeper::coordinator {

// A ClusterRole that a user has by a credential, without any binding.
struct Grant {
  std::string role;
  std::string ns;  // Empty for the whole cluster.
};

struct User {
  enum class Role : std::uint8_t {
    kSystem,       // A controller, or another part of the coordinator.
    kRoot,         // Root on a coordinator's machine: a command, the agent there, or that coordinator.
    kMember,       // The holder of a kubeconfig or of a ServiceAccount's token. RBAC says what they may do.
    kNode,         // A node that has joined.
    kJoiningNode,  // The holder of a join token.
    kAnonymous,
  };

  std::string name;
  Role role = Role::kSystem;
  std::string machine;      // Of root, if several coordinators share etcd.
  std::string fingerprint;  // Of a node's key.
  std::vector<std::string> groups;
  std::vector<Grant> grants;
  std::string uid;         // Of a ServiceAccount.
  std::string credential;  // The id of the kubeconfig or the join token.
  WallTime expires = WallTime::max();
};

// What a user wants to do, in the words of RBAC. It has either a resource or a path.
struct Action {
  std::string verb;
  std::string group;
  std::string resource;  // With its subresource: pods/log.
  std::string ns;
  std::string name;
  std::string path;
};

// What a request asks for. Nothing that comes after parses the path again.
struct RequestInfo {
  User user;
  // get, list, watch, create, update, patch, delete or deletecollection. If it names no resource, the method in lower
  // case.
  std::string verb;
  std::string path;  // Without a final slash.

  // From a path such as /apis/apps/v1/namespaces/NS/deployments/NAME/scale, or a shorter one.
  std::string group;
  std::string version;
  std::string resource;
  const Kind* kind = nullptr;  // Null if the resource is no stored kind. The key then has no kind either.
  ObjectKey key;
  std::string subresource;
  std::string selected_name;  // Of a list or a watch whose field selector is one name.
  bool is_apply = false;

  // Either is set only for a route that auth/routes.cpp lists.
  std::optional<api::NodeRoute> node_route;
  std::string own_route;  // The rest of any other path under /podkeeper/v1/.

  // Whether it runs something in a pod, or connects to one.
  bool enters_pod() const { return kind != nullptr && has_word("exec attach portforward", subresource); }
};

}  // namespace podkeeper::coordinator
