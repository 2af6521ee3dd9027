// Images that the tests build, and Debian's docker-registry to serve them.
#pragma once

#include <optional>

#include "tests/support/system.h"

namespace podkeeper::testing {

// An OCI layout, in which each image is known by a tag.
class ImageLayout {
 public:
  ImageLayout();

  // Has BusyBox, the puppet, and the user "app" (1000:1001, also in "extra", 50). `script` runs among its files, and
  // `settings` is for `umoci config`.
  void build(const std::string& tag, const std::string& settings = "", const std::string& script = "") const;
  // Debian's, which serves its host name on port 80.
  void build_nginx(const std::string& tag) const;
  void build_index(const std::string& tag, const Argv& members) const;
  // For skopeo.
  std::string source(const std::string& tag) const { return "oci:" + (folder_ / "layout:").native() + tag; }

 private:
  TempDir folder_;
};

class Registry {
 public:
  // `login` is "user:password". Returns once it listens.
  explicit Registry(int port = 5000, std::string login = "");

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  // Returns the full name. `flags` are for `skopeo copy`.
  std::string push(const std::string& source, const std::string& name, const std::string& flags = "") const;
  std::string digest_of(const std::string& name) const;
  // The file that holds the largest layer.
  Path largest_blob() const;
  // How often its log has this, such as "GET /v2/app/blobs/".
  int count_requests(const std::string& start) const;
  Process& process() { return process_.value(); }

 private:
  std::string client_flags(const std::string& prefix) const;

  int port_;
  std::string login_;
  TempDir folder_;
  std::optional<Process> process_;
};

// A Secret named "login".
std::string pull_secret(const std::string& registry, const std::string& login);

}  // namespace podkeeper::testing
