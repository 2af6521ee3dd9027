#include "runtime/network/wireguard_key.h"

#include <memory>
#include <tuple>

#include <openssl/evp.h>

#include "base/base64.h"
#include "base/os/state_file.h"

namespace podkeeper::runtime {

Result<WireGuardKey> WireGuardKey::load_or_make(const Path& file, const std::string& node_name) {
  const auto read = read_state_file(file);
  if (!read && read.error().is(ErrorKind::kNewerFormat)) return read.error();
  const JsonView stored = read ? JsonView{*read} : JsonView{};
  WireGuardKey key{stored["nodeName"].string(), decode_base64(stored["privateKey"].text()),
                   decode_base64(stored["publicKey"].text())};
  if (read && key.node_name == node_name) return key;

  key = {node_name, std::string(kWireGuardKeySize, '\0'), std::string(kWireGuardKeySize, '\0')};
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> pair{EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519"),
                                                                 EVP_PKEY_free};
  const auto take = [&](auto read_half, std::string& half) {
    std::size_t size = half.size();
    return pair && read_half(pair.get(), reinterpret_cast<unsigned char*>(half.data()), &size) == 1;
  };
  if (!take(EVP_PKEY_get_raw_private_key, key.private_half) || !take(EVP_PKEY_get_raw_public_key, key.public_half))
    return Error{"OpenSSL cannot make an X25519 key, which WireGuard needs"};
  std::ignore = write_durably(file, state_file_text({{"nodeName", node_name},
                                                     {"privateKey", encode_base64(key.private_half)},
                                                     {"publicKey", encode_base64(key.public_half)}}));
  return key;
}

}  // namespace podkeeper::runtime
