// Owners for OpenSSL's objects, for the two files that use them.
#pragma once

#include <memory>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/result.h"

namespace podkeeper::api::openssl {

template <auto Free>
struct Deleter {
  void operator()(auto* object) const { Free(object); }
};

using Bio = std::unique_ptr<BIO, Deleter<::BIO_free>>;
using Key = std::unique_ptr<EVP_PKEY, Deleter<::EVP_PKEY_free>>;
using Certificate = std::unique_ptr<X509, Deleter<::X509_free>>;

inline Bio reader(const std::string& pem) { return Bio{::BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()))}; }

// Without this, an encrypted key would make OpenSSL ask the terminal for a password.
inline int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

inline Key read_private_key(const std::string& pem) {
  return Key{::PEM_read_bio_PrivateKey(reader(pem).get(), nullptr, no_password, nullptr)};
}

inline Certificate read_certificate(const Bio& source) {
  return Certificate{::PEM_read_bio_X509(source.get(), nullptr, no_password, nullptr)};
}

inline Error last_error(const std::string& action) {
  const char* reason = ::ERR_reason_error_string(::ERR_peek_last_error());
  ::ERR_clear_error();
  return {action + ": " + (reason != nullptr ? reason : "unknown error")};
}

std::string fingerprint(const EVP_PKEY* key);

}  // namespace podkeeper::api::openssl
