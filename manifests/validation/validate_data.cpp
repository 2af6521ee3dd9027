// Keys and values, and the storage that claims and volumes have. No message here quotes a value of a key.

#include "manifests/validation/validate.h"

namespace podkeeper::manifests {
namespace {

constexpr std::size_t kLargestData = 1U << 20U;

std::size_t decoded_size(std::string_view base64) {
  return std::ranges::count_if(base64, [](char c) { return c != '=' && c != '\r' && c != '\n'; }) * 3 / 4;
}

}  // namespace

std::map<std::string, std::size_t> check_data(const Field& encoded, const Field& plain) {
  std::map<std::string, std::size_t> sizes;
  for (const Field& entry : encoded.children()) sizes[std::string{entry.key()}] = decoded_size(entry.text());
  for (const Field& entry : plain.children()) sizes[std::string{entry.key()}] = entry.text().size();
  std::size_t total = 0;
  for (const auto& [key, size] : sizes) {
    const Field entry = (plain[key] ? plain : encoded)[key];
    if (key.find(':') != std::string::npos) entry.error("a key cannot hold a colon; put a space after it");
    entry.check(key, data_key_problem(key));
    total += size;
  }
  if (total > kLargestData) (plain ? plain : encoded).error("is larger than the limit of 1 MiB");
  return sizes;
}

void check_access_modes(const Field& modes) {
  modes.require();
  for (const Field& mode : modes.items()) {
    if (mode.text() == "ReadWriteOncePod" && modes.JsonView::items().size() > 1)
      mode.error("cannot be given with another mode");
  }
}

void check_size(const Field& size) {
  size.require();
  if (size.text() == "0" || size.text().starts_with('-')) size.error("must be more than zero");
}

void validate_claim_spec(const Field& spec) {
  spec.require();
  check_access_modes(spec["accessModes"]);
  check_size(spec["resources"]["requests"]["storage"]);
  check_label_selector(spec["selector"]);
  check_name(spec["storageClassName"], dns_subdomain_problem);
}

}  // namespace podkeeper::manifests
