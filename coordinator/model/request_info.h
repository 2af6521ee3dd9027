#pragma once

#include "coordinator/model/stored_object.h"

namespace podkeeper::coordinator {

struct User {
  enum class Role : std::uint8_t {
    kSystem,         // A controller, or another part of the coordinator.
    kRoot,           // Root on a coordinator's machine: a command, the agent there, or that coordinator.
    kAdministrator,  // The holder of a kubeconfig.
    kNode,           // A node that has joined.
    kJoiningNode,    // The holder of a join token.
  };

  std::string name;
  Role role = Role::kSystem;
  std::string machine;      // Of root, if several coordinators share etcd.
  std::string fingerprint;  // Of a node's key.
};

// What a request asks for, in the words of Kubernetes' authorization. Nothing that comes after parses the path again.
struct RequestInfo {
  User user;
  // get, list, watch, create, update, patch, delete or deletecollection. If it names no kind, the method in lower case.
  std::string verb;
  std::string path;

  // From a path such as /apis/apps/v1/namespaces/NS/deployments/NAME/scale, or a shorter one.
  const Kind* kind = nullptr;
  ObjectKey key;
  std::string subresource;

  std::optional<api::NodeRoute> node_route;
  std::string own_route;  // The rest of any other path under /podkeeper/v1/.
};

}  // namespace podkeeper::coordinator
