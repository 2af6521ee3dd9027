#include "agent/runners/disk_reserve.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/runners/disk_reading.h"
#include "base/os/log.h"

namespace podkeeper::agent {
namespace {

// It is in pieces, so that it holds inodes too.
constexpr std::int64_t kReservePieces = 64;
constexpr std::int64_t kLargestReserve = 32 << 20;
constexpr std::int64_t kSmallestReserve = kReservePieces * 4096;
constexpr Duration kRestartTime = 1min;
constexpr Duration kDrawPeriod = 2s;

// The files of the reserve, which are numbered from 0. Every call blocks.
struct ReserveFiles {
  Path folder;
  Path database;
  std::int64_t bytes;

  explicit ReserveFiles(const NodeFacts& node)
      : folder{node.state.root / "reserve"},
        database{node.state.database()},
        bytes{std::min(kLargestReserve, node.capacity.disk / 16)} {}

  Path piece(std::int64_t number) const { return folder / std::to_string(number); }

  void fill() const {
    if (!make_directories(folder)) return;
    for (std::int64_t number = 0; number < kReservePieces; ++number) {
      const auto file = open_file(piece(number), O_WRONLY | O_CREAT);
      if (!file || ::posix_fallocate(file->get(), 0, bytes / kReservePieces) != 0) return;
    }
  }

  // It has to try a write, since root may use blocks that the disk does not count as available.
  bool is_disk_full() const {
    const auto file = open_file(folder, O_WRONLY | O_TMPFILE);
    const int error = file ? ::posix_fallocate(file->get(), 0, bytes / 8) : file.error().errno_value();
    return error == ENOSPC || error == EDQUOT;
  }

  // False if none is left.
  bool give_up_half() const {
    const auto held = std::ssize(list_directory(folder).value_or({}));
    for (auto number = held; number-- > held / 2;) ::unlink(piece(number).c_str());
    return held > 0;
  }

  // The coordinator is not root, and on ext4 could use none of the blocks that are freed until 5% of the disk is. So
  // its files are given blocks beyond their ends, which changes neither their content nor their size.
  bool extend_database() const {
    return std::ranges::all_of(std::array{database.native() + "-wal", database.native()}, [this](const Path& path) {
      const auto file = open_file(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
      struct stat info{};
      return !file || ::fstat(file->get(), &info) != 0 ||
             ::fallocate(file->get(), FALLOC_FL_KEEP_SIZE, info.st_size, bytes / 8) == 0 || errno != ENOSPC;
    });
  }

  // Returns whether that has cost some of the reserve.
  bool make_room(bool lacks_inodes) const {
    if (extend_database() && !lacks_inodes && !is_disk_full()) return false;
    const bool had_some = give_up_half();
    extend_database();
    return had_some;
  }
};

bool can_be_filled(const ReserveFiles& files, const Levels& levels, const EvictionPolicy& eviction) {
  if (files.bytes < kSmallestReserve || path_exists(files.piece(kReservePieces - 1))) return false;
  const auto has_room = [&](Supply supply, std::int64_t wanted) {
    const Level& level = levels.at(static_cast<std::size_t>(supply));
    return level.capacity == 0 || level.available >= eviction.hard_floor(supply, level.capacity) + 2 * wanted;
  };
  return has_room(Supply::kDisk, files.bytes) && has_room(Supply::kInodes, kReservePieces);
}

}  // namespace

bool has_whole_reserve(const StateDir& state) {
  return path_exists(state.root / "reserve" / std::to_string(kReservePieces - 1));
}

void DiskReserve::fill() const {
  const NodeFacts& facts = node_.facts();
  if (const ReserveFiles files{facts}; can_be_filled(files, read_levels(facts.state), facts.settings.eviction))
    files.fill();
}

bool DiskReserve::give_up_half() const { return ReserveFiles{node_.facts()}.give_up_half(); }

void DiskReserve::follow(bool may_start_pods) {
  if (std::exchange(may_start_pods_, may_start_pods) || !may_start_pods) return;
  const auto has_run = [](const auto& entry) { return entry.second.record().containers.front().current.has_value(); };
  if (std::ranges::none_of(node_.pods(), has_run)) return;
  restarts_end_ = monotonic_now() + kRestartTime;
  adjust();
}

// An agent that merely restarts, and finds the sets' pods running, leaves it for the boot.
bool DiskReserve::is_needed() const {
  if (!may_start_pods_ || monotonic_now() >= restarts_end_) return false;
  bool any_runs = false;
  for (const auto& [uid, pod] : node_.pods()) {
    if (pod.is_retired() || pod.finished()) continue;
    if (!pod.may_have_processes()) return true;
    any_runs = any_runs || pod.is_assigned();
  }
  return !any_runs;
}

void DiskReserve::tick(bool is_whole) {
  if (!is_whole || is_needed()) adjust();
}

void DiskReserve::adjust() {
  if (std::exchange(is_busy_, true)) return;
  const NodeFacts& facts = node_.facts();
  worker_.run(
      // Absent unless room was needed. Otherwise, whether making it has cost some of the reserve.
      [files = ReserveFiles{facts}, state = facts.state, eviction = facts.settings.eviction,
       may_draw = is_needed()]() -> std::optional<bool> {
        const Levels levels = read_levels(state);
        const auto& [memory, disk, inodes] = levels;
        const bool lacks_inodes = inodes.capacity > 0 && inodes.available < kReservePieces / 8;
        if (may_draw && (lacks_inodes || disk.available < files.bytes / 8)) return files.make_room(lacks_inodes);
        if (can_be_filled(files, levels, eviction)) files.fill();
        return std::nullopt;
      },
      [this](std::optional<bool> has_drawn) {
        is_busy_ = false;
        if (has_drawn.value_or(false))
          log::warn("the disk is full; half of the reserve is given up, so that pods can start");
        if (has_drawn) again_.set(monotonic_now() + kDrawPeriod);
      });
}

}  // namespace podkeeper::agent
