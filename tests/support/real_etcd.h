#pragma once

#include <optional>

#include "coordinator/store/etcd.h"
#include "tests/support/system.h"

namespace podkeeper::testing {

// Debian's etcd, with its defaults. The test must have a network of its own, since the usual ports are taken.
class RealEtcd {
 public:
  // A member for each address, in the network namespace of that name if there is one. Returns once they all work.
  explicit RealEtcd(const std::vector<std::string>& hosts = {"127.0.0.1"}, Argv flags = {},
                    const Path& parent = std::filesystem::temp_directory_path());

  std::string urls() const;
  std::string setting() const { return "etcd: [" + urls() + "]\n"; }
  coordinator::EtcdMembers members() const;

  Process& operator[](std::size_t member) { return processes_.at(member).value(); }
  void start(std::size_t member = 0);
  void kill(std::size_t member = 0) { processes_.at(member).reset(); }
  Path folder() const { return folder_.path(); }
  void await_health() const;
  std::size_t leader() const;
  json::value call(std::string_view method, const json::value& body) const;

 private:
  Result<json::value> ask(std::size_t member, std::string_view method, const json::value& body) const;

  std::vector<std::string> hosts_;
  Argv flags_;
  TempDir folder_;
  std::vector<std::optional<Process>> processes_;
};

// Or as it is, if there is no such namespace.
Argv in_network(const std::string& name, Argv argv);

}  // namespace podkeeper::testing
