// The two ends of a move. Each folder has a connection of its own, which the coordinator joins to the other node's.
// The sender's rsync gets it from `podkeeper volume-stream`, and the receiver's is rsync's daemon mode.
#include <csignal>

#include "agent/cluster/membership.h"
#include "api/node/node_protocol.h"
#include "cli/clients/coordinator_client.h"
#include "cli/clients/exec_streams.h"
#include "cli/commands/commands.h"
#include "cli/daemons/volume_task.h"
#include "runtime/protocol/wire.h"
#include "runtime/volumes/copiers.h"

namespace podkeeper::cli {
namespace {

constexpr const char* kTransferVariable = "PODKEEPER_TRANSFER";
constexpr int kPrefaceFd = 3;
constexpr std::size_t kLengthDigits = 12;
constexpr std::size_t kLargestPreface = std::size_t{2} << 30U;
constexpr Duration kOtherNodeTimeout = 10min;
constexpr Duration kRoomCheckPeriod = 100ms;

// What the sender says before rsync does, behind its length.
struct Preface {
  std::optional<runtime::Listing> listing;  // Absent if the folder has never been made.
  std::int64_t all_bytes = 0;               // Of all the task's folders.

  static void fields(auto& self, auto visit) {
    visit("listing", self.listing);
    visit("allBytes", self.all_bytes);
  }
};

Error broken_stream(const std::string& why) { return {why, ErrorKind::kInterrupted}; }

std::string transfer_route(const VolumeTask& work, std::size_t index) {
  return api::node_route(work.node, fmt::format("transfers/{}.{}", work.task.id, index));
}

Result<void> send_folder(const VolumeTask& work, std::size_t index, const Path& path, const Preface& preface) {
  const std::string wire = runtime::to_wire(preface);
  const auto file = runtime::memory_file(fmt::format("{:0{}}", wire.size(), kLengthDigits) + wire);
  if (!file) return file.error();
  const std::string connect = R"(exec "$PODKEEPER_PROGRAM" volume-stream)";
  runtime::Tool tool = preface.listing ? runtime::rsync_sender(path, *preface.listing, connect, !work.task.is_last_pass)
                                       : runtime::Tool{.argv = {"sh", "-c", connect + " --preface-only"}};
  tool.environment.insert(tool.environment.end(), {fmt::format("PODKEEPER_PROGRAM=/proc/{}/exe", ::getpid()),
                                                   "PODKEEPER_STATE_DIR=" + work.state.root.native(),
                                                   kTransferVariable + ("=" + transfer_route(work, index))});
  tool.kept_open = file->get();
  const auto sent = runtime::run_tool(tool);
  return sent ? Result<void>{} : broken_stream(sent.error().message);
}

// One folder's arrival.
class Reception {
 public:
  Reception(VolumeTask& work, CoordinatorClient& client, std::int64_t& received)
      : work_{work}, client_{client}, received_{received} {}

  Result<void> run(std::size_t index) {
    const api::VolumeFolder& folder = work_.task.folders[index];
    const auto target = work_.target_of(folder);
    if (!target) return target.error();
    auto sender = client_.upgrade({.path = transfer_route(work_, index)}, kOtherNodeTimeout);
    const auto preface = sender ? read_preface(**sender) : broken_stream(sender.error().message);
    if (!preface) return preface.error();

    const Path scratch = work_.scratch_in(target->parent_path());
    const runtime::ScratchCopy copy{scratch, folder.claim.name};
    const runtime::Room room = work_.room_in(target->parent_path());
    Result<void> done = preface->listing ? copy.begin_pass(*preface->listing) : copy.begin_afresh();
    if (done && preface->listing && !is_last_pass()) {
      const TreeSize there = measure_tree(scratch);
      done = room.check({preface->all_bytes - there.bytes, preface->listing->inodes - there.files});
    }
    if (done && preface->listing)
      done = run_rsync(std::move(*sender), copy.folder(), scratch, room, preface->all_bytes);
    // A full disk shows in many ways, and would be full at the next try too.
    if (const auto fits = done ? done : room.check(); !fits) return fits;
    return done ? copy.complete() : done;
  }

 private:
  bool is_last_pass() const { return work_.task.is_last_pass; }

  Result<Preface> read_preface(api::Connection& sender) {
    std::string text;
    std::size_t end = kLargestPreface;
    const auto on_data = [&](std::string_view data) {
      text += data;
      if (text.size() >= kLengthDigits)
        end = std::min<std::size_t>(kLengthDigits + parse_integer(text.substr(0, kLengthDigits)).value_or(0),
                                    kLargestPreface);
      if (text.size() < end) return;
      sender.pause_reading(true);
      client_.loop().stop();
    };
    sender.handle({on_data, [this](const Error&) { client_.loop().stop(); }});
    client_.loop().run();
    Preface preface;
    if (text.size() < end || end < kLengthDigits ||
        !runtime::from_wire(std::string_view{text}.substr(kLengthDigits, end - kLengthDigits), preface))
      return broken_stream("the connection to the sender has ended before its list of files");
    sender.put_back(text.substr(end));
    return preface;
  }

  Result<void> run_rsync(std::unique_ptr<api::Connection> sender, const Path& copy, const Path& scratch,
                         const runtime::Room& room, std::int64_t total) {
    auto options = runtime::rsync_receiver(copy, scratch / "rsyncd.conf");
    auto ends = options ? make_socket_pair() : options.error();
    if (!ends) return ends.error();
    options->descriptors = {ends->back().get(), ends->back().get(), -1, work_.lock.get()};
    const auto pid = runtime::spawn(*options);
    if (!pid) return pid.error();
    ends->back().reset();

    EventLoop& loop = client_.loop();
    Result<void> fits;
    {
      const auto count = [&](std::string_view data) {
        received_ += std::ssize(data);
        if (!is_last_pass()) work_.show_progress(received_, total);
        return data.size();
      };
      const api::Splice splice{std::make_unique<api::Connection>(loop, std::move(ends->front())), std::move(sender),
                               [&] { loop.stop(); }, count};
      Timer watch{loop, [&] {
                    fits = room.check();
                    fits ? watch.set(monotonic_now() + kRoomCheckPeriod) : loop.stop();
                  }};
      // The pods are stopped for the last pass, which is small. It goes on while it can.
      if (!is_last_pass()) watch.set(monotonic_now() + kRoomCheckPeriod);
      loop.run();
    }
    const auto code = runtime::await_exit(*pid, nullptr);
    if (!fits || !code) return fits ? code.error() : fits;
    if (runtime::is_rsync_success(*code, !is_last_pass())) return {};
    return broken_stream("rsync has failed to receive, with the code " + std::to_string(*code));
  }

  VolumeTask& work_;
  CoordinatorClient& client_;
  std::int64_t& received_;
};

}  // namespace

Result<void> send_folders(VolumeTask& work) {
  if (auto installed = runtime::require_tool("rsync"); !installed) return installed;
  std::vector<std::pair<Path, Preface>> sources;
  std::int64_t all_bytes = 0;
  for (const api::VolumeFolder& folder : work.task.folders) {
    const auto path = work.source_of(folder);
    if (!path) return path.error();
    Preface& preface = sources.emplace_back(*path, Preface{}).second;
    if (path->empty()) continue;
    auto listing = runtime::list_files(*path);
    if (!listing) return listing.error();
    all_bytes += preface.listing.emplace(std::move(*listing)).bytes;
    if (auto synced = work.task.is_last_pass ? Result<void>{} : runtime::sync_file_system(*path); !synced)
      return synced;
  }
  for (std::size_t index = 0; index < sources.size(); ++index) {
    sources[index].second.all_bytes = all_bytes;
    if (auto sent = send_folder(work, index, sources[index].first, sources[index].second); !sent) return sent;
  }
  return {};
}

Result<void> receive_folders(VolumeTask& work) {
  if (auto installed = runtime::require_tool("rsync"); !installed) return installed;
  const auto endpoints = agent::endpoints_of_node(work.state);
  if (!endpoints) return endpoints.error();
  CoordinatorClient client{work.state, *endpoints};
  std::int64_t received = 0;
  for (std::size_t index = 0; index < work.task.folders.size(); ++index) {
    if (auto arrived = Reception{work, client, received}.run(index); !arrived) return arrived;
  }
  work.report.bytes = work.report.total_bytes;
  return {};
}

Outcome volume_stream(const Arguments& arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  const auto preface = read_all(kPrefaceFd, "the list of files", kLargestPreface);
  const auto endpoints = preface ? agent::endpoints_of_node(arguments.state) : preface.error();
  if (!endpoints) return endpoints.error();
  CoordinatorClient client{arguments.state, *endpoints};
  EventLoop& loop = client.loop();
  // rsync speaks first, and may be killed while the receiver is still awaited.
  std::string greeting;
  auto rsync = arguments.is_preface_only ? nullptr : std::make_unique<api::Connection>(loop, UniqueFd{STDIN_FILENO});
  if (rsync) rsync->handle({[&](std::string_view data) { greeting += data; }, [](const Error&) { ::_exit(1); }});
  auto receiver = client.upgrade({.path = environment_variable(kTransferVariable)}, kOtherNodeTimeout);
  if (!receiver) return receiver.error();
  (*receiver)->send(*preface + greeting);
  std::optional<api::Splice> splice;
  if (rsync) {
    splice.emplace(std::move(*receiver), std::move(rsync), [&] { loop.stop(); });
  } else {
    (*receiver)->handle({[](std::string_view) {}, [&](const Error&) { loop.stop(); }});
  }
  loop.run();
  return 0;
}

}  // namespace podkeeper::cli
