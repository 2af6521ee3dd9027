#include "runtime/network/netlink.h"

#include <cstdlib>

namespace podkeeper::runtime {

NetlinkMessage& NetlinkMessage::put_bytes(int type, const void* data, std::size_t size) {
  if (!mnl_attr_put_check(get(), bytes_.size(), type, size, data)) std::abort();
  return *this;
}

NetlinkMessage& NetlinkMessage::nest(int type, const std::function<void()>& fill) {
  nlattr* start = mnl_attr_nest_start(get(), type);
  fill();
  mnl_attr_nest_end(get(), start);
  return *this;
}

Attributes::Attributes(const nlmsghdr& reply, std::size_t header_size)
    : bytes_{static_cast<const char*>(mnl_nlmsg_get_payload_offset(&reply, header_size)),
             mnl_nlmsg_get_payload_len(&reply) - MNL_ALIGN(header_size)} {}

void Attributes::for_each(const std::function<bool(int, Attributes)>& visit) const {
  const auto left = [this](const nlattr* place) { return bytes_.end() - reinterpret_cast<const char*>(place); };
  for (const auto* item = reinterpret_cast<const nlattr*>(bytes_.data()); mnl_attr_ok(item, left(item));
       item = mnl_attr_next(item)) {
    const Attributes content{{static_cast<const char*>(mnl_attr_get_payload(item)), mnl_attr_get_payload_len(item)}};
    if (!visit(mnl_attr_get_type(item), content)) return;
  }
}

Attributes Attributes::operator[](int type) const {
  Attributes found{""};
  for_each([&](int its_type, Attributes content) {
    if (its_type == type) found = content;
    return its_type != type;
  });
  return found;
}

std::vector<Attributes> Attributes::items() const {
  std::vector<Attributes> found;
  for_each([&](int /*type*/, Attributes content) {
    found.push_back(content);
    return true;
  });
  return found;
}

Result<Netlink> Netlink::open(int family) {
  UniqueFd socket{::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, family)};
  if (!socket) return os_error("open", "a netlink socket");
  return Netlink{std::move(socket)};
}

Result<void> Netlink::ask(NetlinkMessage& request, const std::string& what,
                          std::function<void(const nlmsghdr&)> on_reply) const {
  const auto take = [](const nlmsghdr* reply, void* callback) {
    if (const auto& taker = *static_cast<decltype(on_reply)*>(callback)) taker(*reply);
    return MNL_CB_OK;
  };
  alignas(nlmsghdr) std::array<char, 32768> buffer;
  int state = ::send(socket_.get(), request.get(), request.get()->nlmsg_len, 0) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
  while (state == MNL_CB_OK) {
    const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket_.get(), buffer.data(), buffer.size(), 0));
    state = size < 0 ? MNL_CB_ERROR : mnl_cb_run(buffer.data(), size, 0, 0, take, &on_reply);
  }
  if (state == MNL_CB_ERROR) return errno_error(what + ": " + std::strerror(errno), errno);
  return {};
}

}  // namespace podkeeper::runtime
