#include "api/net/etcd_settings.h"

#include "api/net/url.h"
#include "base/text.h"

namespace podkeeper::api {

Result<void> EtcdSettings::add_member(std::string_view url) {
  const bool has_tls = url.starts_with("https://");
  const Url member = parse_url(url).value_or(Url{});
  if ((!has_tls && !url.starts_with("http://")) || member.host.empty() || member.port == 0 ||
      member.target.size() > 1 || url.find_first_of("@, ?#") != std::string_view::npos)
    return Error{quote(url) + " must be the URL of one member, like https://10.0.0.1:2379"};
  if (!has_tls && !(authority_file.empty() && certificate_file.empty()))
    return Error{quote(url) + " would not use the certificates that are set; write https://"};
  members.push_back({member.host, member.port.value_or(2379), has_tls});
  return {};
}

}  // namespace podkeeper::api
