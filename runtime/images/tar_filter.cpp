#include "runtime/images/tar_filter.h"

#include <fcntl.h>

#include <numeric>

#include <fmt/core.h>

#include "base/text.h"
#include "runtime/images/digest.h"

namespace podkeeper::runtime {
namespace {

constexpr std::int64_t kBlockBytes = 512;
constexpr std::int64_t kPieceBytes = 1 << 20;
constexpr std::size_t kMostRegions = 1U << 20U;

// Offsets in a header.
constexpr std::size_t kSizeField = 124;
constexpr std::size_t kChecksumField = 148;
constexpr std::size_t kTypeField = 156;
constexpr std::size_t kRegionsField = 386;
constexpr std::size_t kRealSizeField = 483;
constexpr std::size_t kNumberBytes = 12;

Error damaged_tar() { return {"one of its layers is a damaged tar file"}; }

std::int64_t padding_after(std::int64_t size) { return (kBlockBytes - size % kBlockBytes) % kBlockBytes; }

// In octal or, with the top bit set, in binary. Negative if it is neither.
std::int64_t number_at(std::string_view block, std::size_t offset) {
  const std::string_view field = block.substr(offset, kNumberBytes);
  if (field.front() != '\x80') {
    const std::string_view digits = trim(field.substr(0, field.find('\0')));
    return digits.empty() ? 0 : parse_integer(digits, 8).value_or(-1);
  }
  std::int64_t number = 0;
  for (const unsigned char byte : field.substr(1)) {
    if (number >= INT64_MAX / 1024) return -1;
    number = number * 256 + byte;
  }
  return number;
}

// The size that a PAX header gives to the next entry. Each of its records is "LENGTH KEY=VALUE\n".
std::optional<std::int64_t> size_in_pax(std::string_view records) {
  std::optional<std::int64_t> size;
  while (const auto length = parse_integer(records.substr(0, records.find(' ')))) {
    if (*length <= 0 || *length > std::ssize(records)) break;
    const std::string_view record = records.substr(0, *length);
    const std::string_view setting = record.substr(record.find(' ') + 1);
    if (setting.starts_with("size=")) size = parse_integer(trim(setting.substr(5)));
    records.remove_prefix(*length);
  }
  return size;
}

class TarFilter {
 public:
  TarFilter(UniqueFd source, UniqueFd target, const Supervisor& supervise)
      : source_{std::move(source)}, target_{std::move(target)}, supervise_{supervise} {}

  Result<std::string> run() {
    while (true) {
      auto header = take(kBlockBytes);
      if (!header) return header.error();
      if (header->find_first_not_of('\0') == std::string::npos) break;
      if (std::ssize(*header) < kBlockBytes) return damaged_tar();
      if (const auto passed = pass_entry(std::move(*header)); !passed) return passed.error();
    }
    if (const auto ended = put_zeros(2 * kBlockBytes); !ended) return ended.error();
    return digester_.finish();
  }

 private:
  // A part of a sparse file that is not a hole.
  struct Region {
    std::int64_t offset;
    std::int64_t size;
  };

  Result<void> pass_entry(std::string header) {
    const char type = header[kTypeField];
    std::int64_t size = number_at(header, kSizeField);
    const bool describes_next = type == 'x' || type == 'L' || type == 'K';
    if (!describes_next) size = std::exchange(next_size_, std::nullopt).value_or(size);
    // Links, devices, directories and pipes have no data, whatever their size is.
    if (type >= '1' && type <= '6') size = 0;
    if (size < 0 || ((describes_next || type == 'g') && size > kPieceBytes)) return damaged_tar();
    if (type == 'g') return skip(size + padding_after(size));
    if (type == 'S') return expand_sparse(std::move(header), size);
    if (auto written = type == '7' ? put_as_regular(std::move(header)) : put(header); !written) return written;
    if (type != 'x') return pass_data(size);
    const auto records = take(size + padding_after(size));
    if (!records) return records.error();
    next_size_ = size_in_pax(*records);
    return put(*records);
  }

  Result<void> pass_data(std::int64_t size) {
    Result<void> done = copy(size);
    if (done) done = skip(padding_after(size));
    return done ? put_zeros(padding_after(size)) : done;
  }

  // The header has four regions and then a flag for more; each further block has 21 and the flag.
  Result<std::vector<Region>> take_regions(const std::string& header) {
    std::vector<Region> regions;
    std::string list = header.substr(kRegionsField, kRealSizeField - kRegionsField);
    while (true) {
      const std::size_t flag = list.size() - list.size() % (2 * kNumberBytes);
      for (std::size_t offset = 0; offset < flag && list[offset] != '\0'; offset += 2 * kNumberBytes)
        regions.push_back({number_at(list, offset), number_at(list, offset + kNumberBytes)});
      if (list[flag] == '\0') return regions;
      auto block = take(kBlockBytes);
      if (!block) return block.error();
      if (std::ssize(*block) < kBlockBytes || regions.size() > kMostRegions) return damaged_tar();
      list = std::move(*block);
    }
  }

  Result<void> expand_sparse(std::string header, std::int64_t stored_size) {
    const auto regions = take_regions(header);
    if (!regions) return regions.error();
    const std::int64_t size = number_at(header, kRealSizeField);
    header.replace(kSizeField, kNumberBytes, header.substr(kRealSizeField, kNumberBytes));
    Result<void> done = size < 0 ? damaged_tar() : put_as_regular(std::move(header));
    std::int64_t position = 0;
    std::int64_t unread = stored_size;
    for (const Region& region : *regions) {
      if (region.offset < position || region.size < 0 || region.offset + region.size > size) return damaged_tar();
      if (done) done = put_zeros(region.offset - position);
      if (done) done = copy(region.size);
      position = region.offset + region.size;
      unread -= region.size;
    }
    if (done) done = unread == 0 ? skip(padding_after(stored_size)) : damaged_tar();
    return done ? put_zeros(size - position + padding_after(size)) : done;
  }

  Result<void> put_as_regular(std::string header) {
    header[kTypeField] = '0';
    header.replace(kChecksumField, 8, 8, ' ');
    const int sum =
        std::accumulate(header.begin(), header.end(), 0, [](int total, unsigned char byte) { return total + byte; });
    header.replace(kChecksumField, 7, fmt::format("{:06o}", sum) + '\0');
    return put(header);
  }

  // Fewer bytes only at the end of the file.
  Result<std::string> take(std::int64_t count) {
    std::string bytes(count, '\0');
    const ssize_t taken = ::read(source_.get(), bytes.data(), bytes.size());
    if (taken < 0) return os_error("read", "a layer");
    bytes.resize(taken);
    return bytes;
  }

  Result<void> skip(std::int64_t count) {
    return ::lseek(source_.get(), count, SEEK_CUR) >= 0 ? Result<void>{} : os_error("read", "a layer");
  }

  Result<void> copy(std::int64_t count) {
    for (; count > 0; count -= kPieceBytes) {
      const std::int64_t wanted = std::min(count, kPieceBytes);
      const auto piece = take(wanted);
      if (!piece) return piece.error();
      if (auto written = std::ssize(*piece) == wanted ? put(*piece) : damaged_tar(); !written) return written;
    }
    return {};
  }

  Result<void> put_zeros(std::int64_t count) {
    for (; count > 0; count -= kPieceBytes) {
      if (auto written = put(std::string(std::min(count, kPieceBytes), '\0')); !written) return written;
    }
    return {};
  }

  Result<void> put(std::string_view bytes) {
    unsupervised_bytes_ += std::ssize(bytes);
    if (unsupervised_bytes_ >= kPieceBytes) {
      unsupervised_bytes_ = 0;
      if (auto allowed = supervise_(); !allowed) return allowed;
    }
    digester_.add(bytes);
    return write_all(target_.get(), "a layer", bytes);
  }

  UniqueFd source_;
  UniqueFd target_;
  const Supervisor& supervise_;
  Digester digester_;
  std::optional<std::int64_t> next_size_;
  std::int64_t unsupervised_bytes_ = 0;
};

}  // namespace

Result<std::string> simplify_tar(const Path& source, const Path& target, const Supervisor& supervise) {
  auto from = open_file(source, O_RDONLY);
  auto to = from ? open_file(target, O_WRONLY | O_CREAT | O_TRUNC) : from.error();
  if (!to) return to.error();
  return TarFilter{std::move(*from), std::move(*to), supervise}.run();
}

}  // namespace podkeeper::runtime
