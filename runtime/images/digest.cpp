#include "runtime/images/digest.h"

#include <array>

#include <fmt/format.h>
#include <openssl/sha.h>

namespace podkeeper::runtime {

Digester::Digester() : context_{::EVP_MD_CTX_new(), ::EVP_MD_CTX_free} {
  ::EVP_DigestInit_ex(context_.get(), ::EVP_sha256(), nullptr);
}

void Digester::add(std::string_view bytes) { ::EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

std::string Digester::finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  ::EVP_DigestFinal_ex(context_.get(), hash.data(), nullptr);
  return fmt::format("sha256:{:02x}", fmt::join(hash, ""));
}

std::string digest_of(std::string_view bytes) {
  Digester digester;
  digester.add(bytes);
  return digester.finish();
}

}  // namespace podkeeper::runtime
