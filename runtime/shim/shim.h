#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/message_socket.h"
#include "runtime/shim/container_run.h"

namespace podkeeper::runtime {

// The parent of one pod's containers. It does what an agent asks, whether or not that agent is still there.
class Shim {
 public:
  Shim(UniqueFd listener, UniqueFd signals) : listener_{std::move(listener)}, signals_{std::move(signals)} {}

  // Returns once it has been told to leave and every run has finished.
  void run();

 private:
  struct Container {
    std::unique_ptr<ContainerRun> current;
    std::optional<RunStatus> previous;
    std::optional<RunStatus> reported;
  };

  void wait(std::optional<Instant> until);
  void set_urgent(bool urgent);
  void read_signals();
  void read_requests();
  void accept_agent();
  void start(StartRequest request);
  void leave();
  void report_changes();
  bool all_finished() const;

  UniqueFd listener_;
  UniqueFd signals_;
  std::optional<MessageSocket> agent_;
  std::map<std::string, Container> containers_;
  bool leaving_ = false;
  bool urgent_ = false;
};

}  // namespace podkeeper::runtime
