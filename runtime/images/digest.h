#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/evp.h>

namespace podkeeper::runtime {

// The digest of some bytes, in the form "sha256:…".
class Digester {
 public:
  Digester();

  void add(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

std::string digest_of(std::string_view bytes);

}  // namespace podkeeper::runtime
