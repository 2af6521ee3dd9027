#include "api/net/certificates.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "api/net/openssl.h"

namespace podkeeper::api {
namespace {

using namespace openssl;

constexpr std::size_t kDigestSize = 32;
// The start of the year 2200, which the system clock can still express. Every certificate is good from 1970, so that
// a machine whose clock is behind finds none to be from the future.
constexpr std::time_t kEndOfTime = 7'258'118'400;

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

template <class Write>
std::string written(Write write) {
  const Bio sink{::BIO_new(::BIO_s_mem())};
  write(sink.get());
  std::string text(::BIO_ctrl_pending(sink.get()), '\0');
  ::BIO_read(sink.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

Result<Key> read_public_key(const std::string& pem) {
  Key key{::PEM_read_bio_PUBKEY(reader(pem).get(), nullptr, no_password, nullptr)};
  if (!key) return last_error("read a public key");
  return key;
}

std::vector<std::pair<int, std::string>> extensions_for(const CertificateOrder& order) {
  const Purpose purpose = order.purpose;
  if (purpose == Purpose::kAuthority)
    return {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
            {NID_key_usage, "critical,keyCertSign"},
            {NID_subject_key_identifier, "hash"}};
  std::vector<std::pair<int, std::string>> extensions{
      {NID_basic_constraints, "critical,CA:FALSE"},
      {NID_key_usage, "critical,digitalSignature"},
      {NID_authority_key_identifier, "keyid"},
      {NID_ext_key_usage, purpose == Purpose::kServer ? "serverAuth" : "clientAuth"}};
  std::string names = std::string{"DNS:"} + kServerName + ",DNS:localhost,IP:127.0.0.1";
  for (const std::string& alias : order.aliases) names += "," + alias;
  if (purpose == Purpose::kServer) extensions.emplace_back(NID_subject_alt_name, names);
  return extensions;
}

}  // namespace

std::string openssl::fingerprint(const EVP_PKEY* key) {
  const std::string encoded = written([&](BIO* sink) { ::i2d_PUBKEY_bio(sink, key); });
  std::string digest(kDigestSize, '\0');
  ::EVP_Digest(encoded.data(), encoded.size(), bytes_of(digest), nullptr, ::EVP_sha256(), nullptr);
  return digest;
}

std::string new_private_key() {
  const Key key{::EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  return written(
      [&](BIO* sink) { ::PEM_write_bio_PrivateKey(sink, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

Result<std::string> public_key_of(const std::string& private_key) {
  const Key key = read_private_key(private_key);
  if (!key) return last_error("read a private key");
  return written([&](BIO* sink) { ::PEM_write_bio_PUBKEY(sink, key.get()); });
}

Result<std::string> fingerprint_of(const std::string& public_key) {
  const auto key = read_public_key(public_key);
  if (!key) return key.error();
  return fingerprint(key->get());
}

Result<std::string> issue_certificate(const CertificateOrder& order, const Credentials& issuer) {
  const auto subject_key = read_public_key(order.public_key);
  if (!subject_key) return subject_key.error();
  const Key signing_key = read_private_key(issuer.key);
  const Certificate authority = read_certificate(reader(issuer.certificate));
  const Certificate issued{::X509_new()};
  X509* const signer = order.purpose == Purpose::kAuthority ? issued.get() : authority.get();
  if (!signing_key || signer == nullptr) return last_error("read the authority");

  std::uint64_t serial = 0;
  random_bytes(sizeof serial).copy(reinterpret_cast<char*>(&serial), sizeof serial);
  ::X509_set_version(issued.get(), X509_VERSION_3);
  ::ASN1_INTEGER_set_uint64(::X509_get_serialNumber(issued.get()), serial);
  ::ASN1_TIME_set(::X509_getm_notBefore(issued.get()), 0);
  ::ASN1_TIME_set(::X509_getm_notAfter(issued.get()),
                  order.lifetime ? (wall_now() + *order.lifetime).time_since_epoch() / 1s : kEndOfTime);
  ::X509_set_pubkey(issued.get(), subject_key->get());
  for (const auto& [part, text] :
       {std::pair{NID_organizationName, order.group}, std::pair{NID_commonName, order.name}}) {
    // Given by its ASN.1 type, a name may be longer than 64 bytes, as a node's can be.
    if (!text.empty())
      ::X509_NAME_add_entry_by_NID(::X509_get_subject_name(issued.get()), part, V_ASN1_UTF8STRING, bytes_of(text), -1,
                                   -1, 0);
  }
  ::X509_set_issuer_name(issued.get(), ::X509_get_subject_name(signer));
  X509V3_CTX context{};
  ::X509V3_set_ctx(&context, signer, issued.get(), nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions_for(order)) {
    const std::unique_ptr<X509_EXTENSION, Deleter<::X509_EXTENSION_free>> extension{
        ::X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str())};
    if (!extension || ::X509_add_ext(issued.get(), extension.get(), -1) != 1)
      return last_error("fill in a certificate");
  }
  if (::X509_sign(issued.get(), signing_key.get(), ::EVP_sha256()) == 0) return last_error("sign a certificate");
  return written([&](BIO* sink) { ::PEM_write_bio_X509(sink, issued.get()); });
}

std::optional<WallTime> expiry_of(const std::string& certificate) {
  const Certificate read = read_certificate(reader(certificate));
  ::ERR_clear_error();
  tm end{};
  if (!read || ::ASN1_TIME_to_tm(::X509_get0_notAfter(read.get()), &end) != 1) return std::nullopt;
  return WallTime{std::chrono::seconds{std::clamp<std::int64_t>(::timegm(&end), 0, kEndOfTime)}};
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  // A secret made without real randomness would be guessable.
  if (::RAND_bytes(bytes_of(bytes), static_cast<int>(count)) != 1) std::abort();
  return bytes;
}

std::string keyed_digest(std::string_view key, std::string_view message) {
  std::string digest(kDigestSize, '\0');
  if (::HMAC(::EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(message), message.size(),
             bytes_of(digest), nullptr) == nullptr)
    std::abort();
  return digest;
}

bool secrets_match(std::string_view left, std::string_view right) {
  return left.size() == right.size() && ::CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace podkeeper::api
