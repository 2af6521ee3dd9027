// Processes, folders and waiting, for tests. Whatever fails throws.
#pragma once

#include <functional>
#include <ostream>
#include <stdexcept>
#include <string>

#include "base/os/files.h"
#include "tests/support/pod_builder.h"

namespace podkeeper::testing {

inline void must(const Result<void>& result) {
  if (!result) throw std::runtime_error{result.error().message};
}

template <class T>
  requires(!std::is_void_v<T>)
T must(Result<T> result) {
  if (!result) must(Result<void>{result.error()});
  return std::move(*result);
}

Path source_dir();
Path build_dir();
inline std::string built(const char* program) { return build_dir() / "bin" / program; }

// In place, as a shell's `>` does.
void write_text(const Path& path, std::string_view text);

void await(const std::string& what, const std::function<bool()>& condition, Duration timeout = 30s);
// A zombie does not count.
bool is_running(int pid);

// Gives this process an empty /run and /var/log and a network of its own, so that it meets no bus, systemd, log or port
// of the host. False if that is not allowed.
bool enter_private_namespaces();

class TempDir {
 public:
  explicit TempDir(const Path& parent = std::filesystem::temp_directory_path());
  TempDir(const TempDir&) = delete;
  ~TempDir();

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

// Destruction kills it.
class Process {
 public:
  explicit Process(const Argv& argv, Argv environment = {}, int cgroup = -1);
  Process(const Process&) = delete;
  ~Process();

  int pid() const { return pid_; }
  void signal(int number) const;
  bool has_exited();
  int wait(Duration timeout = 60s);
  std::string out() const;
  std::string err() const;

 private:
  std::string name_;
  UniqueFd out_;
  UniqueFd err_;
  int pid_;
  std::optional<int> exit_code_;
};

struct Finished {
  int code;
  std::string out;
  std::string err;
};
// For GoogleTest's messages.
inline std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "exit " << finished.code << ", output \"" << finished.out << "\", errors \"" << finished.err << '"';
}
Finished run(const Argv& argv, Argv environment = {});
// Returns the output, and throws unless it succeeds.
std::string shell(const std::string& script);

}  // namespace podkeeper::testing
