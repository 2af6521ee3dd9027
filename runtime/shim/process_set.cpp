#include "runtime/shim/process_set.h"

#include <tuple>

namespace podkeeper::runtime {

Result<void> ProcessSet::prepare(const StartRequest& request) {
  if (request.cgroup.empty()) return {};
  auto cgroup = Cgroup::create(request.cgroup);
  if (!cgroup) return cgroup.error();
  cgroup_ = std::move(*cgroup);
  // A shim that died during a freeze may have left this cgroup behind.
  if (auto thawed = set_frozen(false); !thawed) return thawed;
  return limit(request.cgroup_settings);
}

Result<void> ProcessSet::limit(const std::vector<CgroupSetting>& settings) const {
  for (const CgroupSetting& setting : settings) {
    auto written = cgroup_.value().write(setting.file, setting.value);
    // The kernel may be built without swap or CPU bandwidth control.
    if (!written && !written.error().is_errno(ENOENT)) return written;
  }
  return {};
}

bool ProcessSet::empty() const {
  if (cgroup_) return !cgroup_->populated();
  return leader_ == 0 || (::kill(-leader_, 0) != 0 && errno == ESRCH);
}

Result<void> ProcessSet::set_frozen(bool is_frozen) const {
  if (!cgroup_) return Error{"this host gives it no cgroup"};
  return cgroup_->write("cgroup.freeze", is_frozen ? "1" : "0");
}

void ProcessSet::terminate() const {
  if (cgroup_) return cgroup_->signal_all(SIGTERM);
  if (leader_ != 0) ::kill(-leader_, SIGTERM);
}

void ProcessSet::kill() const {
  if (cgroup_) return cgroup_->kill();
  if (leader_ != 0) ::kill(-leader_, SIGKILL);
}

void ProcessSet::release() {
  // What cannot be removed now is removed by the agent once the shim has gone.
  if (cgroup_) std::ignore = cgroup_->remove();
  cgroup_.reset();
  leader_ = 0;
}

}  // namespace podkeeper::runtime
