#pragma once

#include <list>

#include "coordinator/model/settings.h"
#include "coordinator/store/etcd.h"

namespace podkeeper::coordinator {

// Asks every member of etcd for a read that needs a quorum. A member that is down, cut off or still catching up fails.
class EtcdCheck {
 public:
  EtcdCheck(EventLoop& loop, EtcdMembers members, std::function<void(const EtcdHealth&)> on_found)
      : loop_{loop}, members_{std::move(members)}, on_found_{std::move(on_found)} {}

  // Does nothing while a check is under way, or just after one.
  void start();

 private:
  EventLoop& loop_;
  EtcdMembers members_;
  std::function<void(const EtcdHealth&)> on_found_;
  std::list<api::HttpClient> clients_;
  std::vector<std::string> failing_;
  std::size_t unanswered_ = 0;
  Instant next_;
};

}  // namespace podkeeper::coordinator
