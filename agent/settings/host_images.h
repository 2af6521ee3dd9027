#pragma once

#include <map>
#include <string>
#include <vector>

namespace podkeeper::agent {

// What an image gives a container by default, whether it is pulled or a program of the host stands in for it.
struct HostImage {
  std::vector<std::string> command;  // ENTRYPOINT
  std::vector<std::string> args;     // CMD
  std::map<std::string, std::string> environment;
  std::string working_dir;
  std::string user;
  std::string stop_signal;
};

class HostImages {
 public:
  // False if another spelling of the name was added before.
  bool add(std::string_view name, HostImage image);
  // The entry for the digest, or else for the tag, or else for the bare name. Null if there is none, as for `host`.
  const HostImage* find(std::string_view image) const;
  bool serves(std::string_view image) const { return image == "host" || find(image) != nullptr; }
  std::vector<std::string> keys() const;

 private:
  std::map<std::string, HostImage> images_;
};

}  // namespace podkeeper::agent
