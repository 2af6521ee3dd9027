#include "agent/directory/pending_removal.h"

namespace podkeeper::agent {

std::string PendingRemoval::explanation() const {
  const std::string cause = file + " no longer declares it; ";
  if (time_left)
    return cause + (successor.empty() ? "it will be removed" : successor + " will take it over") + " in " +
           format_duration(std::max(std::chrono::ceil<std::chrono::seconds>(*time_left), 1s));
  return cause + (broken_file.empty() ? "it stays until the whole directory has been read"
                                      : "it stays while " + broken_file + ", which may declare it, has an error");
}

}  // namespace podkeeper::agent
