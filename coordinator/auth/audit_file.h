#pragma once

#include "base/loop/worker.h"
#include "base/os/files.h"

namespace podkeeper::coordinator {

inline constexpr std::array kAuditFiles{"audit.log", "audit.log.1"};

// The audit log's two files, each of half its size. They are written on a thread, so that no disk holds up a request.
class AuditFile {
 public:
  // The folder is given open, since the coordinator cannot reach it by its path once it has given up root.
  AuditFile(EventLoop& loop, int folder, std::int64_t largest_size);

  void append(std::string_view line);

 private:
  struct Files;

  void write_waiting();

  std::shared_ptr<Files> files_;
  std::string waiting_;
  bool is_writing_ = false;
  bool has_warned_ = false;
  Worker worker_;
};

}  // namespace podkeeper::coordinator
