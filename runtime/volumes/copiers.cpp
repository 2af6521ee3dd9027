#include "runtime/volumes/copiers.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

// "Partial transfer" and "vanished files". The last pass has the source to itself, and tolerates neither.
const std::vector<int> kCodesOfABusySource{23, 24};

// To keep holes, rsync writes a kilobyte at a time, so it is asked to only if there are any.
Tool rsync_with(const Path& from, const Listing& files, const std::string& to, bool is_in_use) {
  return {.argv = {"rsync", files.has_holes ? "-aHAXS" : "-aHAX", "--numeric-ids", "--delete", "--modify-window=-1",
                   "--inplace", from / "", to},
          .tolerated_codes = is_in_use ? kCodesOfABusySource : std::vector<int>{}};
}

}  // namespace

Result<void> require_tool(const std::string& name) {
  if (!find_tool(name).empty()) return {};
  return Error{name + " is not installed; install the package " + name, ErrorKind::kMissingTool};
}

Tool local_rsync(const Path& from, const Listing& files, const Path& to, bool is_in_use) {
  return rsync_with(from, files, to / "", is_in_use);
}

Tool rsync_sender(const Path& from, const Listing& files, const std::string& connect, bool is_in_use) {
  Tool tool = rsync_with(from, files, "peer::copy/", is_in_use);
  tool.argv.insert(tool.argv.begin() + 1, "--timeout=60");
  tool.environment = {"RSYNC_CONNECT_PROG=" + connect};
  return tool;
}

Result<SpawnOptions> rsync_receiver(const Path& to, const Path& configuration) {
  // The folder's name comes from the environment, so that none of its characters can mean anything here.
  const std::string text = std::string{R"(log file = /dev/null
reverse lookup = no
[copy]
path = %COPY%
read only = no
write only = yes
numeric ids = yes
munge symlinks = no
timeout = 60
)"} + (::geteuid() == 0 ? "use chroot = yes\nuid = 0\ngid = 0\n" : "use chroot = no\n");
  if (const auto written = write_file(configuration, text, O_CREAT | O_TRUNC); !written) return written.error();
  return SpawnOptions{.argv = {"rsync", "--server", "--daemon", "--config=" + configuration.native(), "."},
                      .environment = {std::string{"PATH="} + kSystemPath, "COPY=" + to.native()},
                      .contained = true,
                      .is_tool = true};
}

bool is_rsync_success(int exit_code, bool is_in_use) {
  return exit_code == 0 || (is_in_use && std::ranges::count(kCodesOfABusySource, exit_code) > 0);
}

bool can_clone(const Path& from, const Path& to) {
  const auto original = open_file(from, O_TMPFILE | O_RDWR);
  const auto clone = open_file(to, O_TMPFILE | O_RDWR);
  return original && clone && ::ioctl(clone->get(), FICLONE, original->get()) == 0;
}

Tool cloner(const Path& from, const Path& to) {
  return {.argv = {"cp", "--archive", "--reflink=always", "--no-target-directory", "--", from / ".", to}};
}

}  // namespace podkeeper::runtime
