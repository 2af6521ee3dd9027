#include "api/net/etcd_settings.h"

#include "base/text.h"

namespace podkeeper::api {

Result<void> EtcdSettings::add_member(std::string_view url) {
  const bool has_tls = url.starts_with("https://");
  std::string place{has_tls || url.starts_with("http://") ? url.substr(url.find("//") + 2) : ""};
  if (place.ends_with('/')) place.pop_back();
  if (place.ends_with(']') || place.find(':') == std::string::npos) place += ":2379";
  auto address = place.find_first_of("/@, ") == std::string::npos ? parse_address(place) : std::nullopt;
  if (!address) return Error{quote(url) + " must be the URL of one member, like https://10.0.0.1:2379"};
  if (!has_tls && !(authority_file.empty() && certificate_file.empty()))
    return Error{quote(url) + " would not use the certificates that are set; write https://"};
  address->tls = has_tls;
  members.push_back(std::move(*address));
  return {};
}

}  // namespace podkeeper::api
