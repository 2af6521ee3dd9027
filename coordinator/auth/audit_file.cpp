#include "coordinator/auth/audit_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/os/log.h"
#include "base/text.h"

namespace podkeeper::coordinator {
namespace {

constexpr std::size_t kMostWaitingBytes = 8U << 20U;

}  // namespace

struct AuditFile::Files {
  UniqueFd folder;
  std::int64_t largest_file;

  Result<void> write_lines(std::string_view lines) const {
    while (!lines.empty()) {
      // It is opened each time, so that an operator may move it away.
      const UniqueFd file{
          ::openat(folder.get(), kAuditFiles[0], O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
      if (!file) return os_error("open", kAuditFiles[0]);
      const off_t size = ::lseek(file.get(), 0, SEEK_END);
      std::size_t fitting = lines.substr(0, std::max<off_t>(largest_file - size, 0)).rfind('\n') + 1;
      if (fitting == 0 && size == 0) fitting = lines.find('\n') + 1;
      if (auto written = write_all(file.get(), kAuditFiles[0], lines.substr(0, fitting)); !written)
        return ::ftruncate(file.get(), size) == 0 ? written : os_error("remove half a line from", kAuditFiles[0]);
      lines.remove_prefix(fitting);
      if (!lines.empty() && ::renameat(folder.get(), kAuditFiles[0], folder.get(), kAuditFiles[1]) != 0)
        return os_error("rename", kAuditFiles[0]);
    }
    return {};
  }
};

AuditFile::AuditFile(EventLoop& loop, int folder, std::int64_t largest_size)
    : files_{std::make_shared<Files>(Files{UniqueFd{::fcntl(folder, F_DUPFD_CLOEXEC, 0)}, largest_size / 2})},
      worker_{loop} {}

void AuditFile::append(std::string_view line) {
  if (waiting_.size() < kMostWaitingBytes) {
    waiting_.append(line) += '\n';
  } else if (!std::exchange(has_warned_, true)) {
    log::warn("the disk does not keep up, so the audit log misses lines");
  }
  write_waiting();
}

void AuditFile::write_waiting() {
  if (is_writing_ || waiting_.empty()) return;
  is_writing_ = true;
  worker_.run([files = files_, lines = std::exchange(waiting_, {})] { return files->write_lines(lines); },
              [this](const Result<void>& written) {
                if (!std::exchange(has_warned_, !written) && !written)
                  log::warn(written.error().message + "; the audit log misses lines");
                is_writing_ = false;
                write_waiting();
              });
}

}  // namespace podkeeper::coordinator
