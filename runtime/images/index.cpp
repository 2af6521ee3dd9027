#include "runtime/images/index.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "runtime/images/image.h"
#include "runtime/images/reference.h"

namespace podkeeper::runtime {
namespace {

constexpr int kMostNestedIndexes = 16;

// The best comes first.
enum class Fit : std::uint8_t { kExact, kUnstated, kOlderProcessor, kNone };

Fit fit_of(JsonView descriptor) {
  const JsonView platform = descriptor["platform"];
  if (!platform) return Fit::kUnstated;
  const std::string_view architecture = platform["architecture"].text();
  const std::string_view variant = platform["variant"].text();
  if (platform["os"].text() != "linux") return Fit::kNone;
  if (kArchitecture.empty()) return Fit::kUnstated;
  if (architecture == kArchitecture && (variant.empty() || variant == kBaseVariant)) return Fit::kExact;
  return architecture == "386" && kArchitecture == "amd64" ? Fit::kOlderProcessor : Fit::kNone;
}

struct IndexSearch {
  // Null if it has none.
  Result<json::value> search(JsonView index) {
    std::vector<JsonView> entries = index["manifests"].items();
    std::ranges::stable_sort(entries, {}, fit_of);
    for (const JsonView entry : entries) {
      if (fit_of(entry) == Fit::kNone) {
        note_other(entry["platform"]);
        continue;
      }
      if (digits_of_digest(entry["digest"].text()).empty()) return Error{"it has a digest that is not SHA-256"};
      const std::string_view type = entry["mediaType"].text();
      if (!type.ends_with("index.v1+json") && !type.ends_with("list.v2+json")) return entry.value();
      if (++nested > kMostNestedIndexes) return Error{"its index holds too many other indexes"};
      const auto inner = read(entry["digest"].string());
      auto found = inner ? search(*inner) : inner;
      if (!found || !found->is_null()) return found;
    }
    return json::value{};
  }

  void note_other(JsonView platform) {
    const std::string_view variant = platform["variant"].text();
    // Attestations are listed as images for this system.
    if (platform["os"].text() == "unknown") return;
    others.insert(fmt::format("{}/{}{}{}", platform["os"].text(), platform["architecture"].text(),
                              variant.empty() ? "" : "/", variant));
  }

  const ReadManifest& read;
  int nested = 0;
  std::set<std::string> others;
};

}  // namespace

Result<json::value> choose_from_index(JsonView index, const ReadManifest& read) {
  IndexSearch search{read};
  auto found = search.search(index);
  if (!found || !found->is_null()) return found;
  if (search.others.empty()) return Error{"its index lists no image"};
  return Error{
      fmt::format("it is for {}, and this machine is linux/{}", quote(join(search.others, ", ")), kArchitecture)};
}

}  // namespace podkeeper::runtime
