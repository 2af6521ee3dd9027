#include "api/net/tls.h"

#include <poll.h>

#include <openssl/ssl.h>

#include "api/net/openssl.h"
#include "manifests/values/names.h"

namespace podkeeper::api {
namespace {

using namespace openssl;

// A client knows the authority only by its pin, and finds it among what the server sends.
int verify_by_pin(X509_STORE_CTX* verification, void* pin) {
  const STACK_OF(X509)* offered = ::X509_STORE_CTX_get0_untrusted(verification);
  for (int index = 0; index < sk_X509_num(offered); ++index) {
    X509* candidate = sk_X509_value(offered, index);
    const EVP_PKEY* key = ::X509_get0_pubkey(candidate);
    if (key != nullptr && fingerprint(key) == *static_cast<const std::string*>(pin))
      ::X509_STORE_add_cert(::X509_STORE_CTX_get0_store(verification), candidate);
  }
  return ::X509_verify_cert(verification);
}

std::string name_part(const X509* certificate, int part) {
  const X509_NAME* name = ::X509_get_subject_name(certificate);
  const X509_NAME_ENTRY* entry = ::X509_NAME_get_entry(name, ::X509_NAME_get_index_by_NID(name, part, -1));
  if (entry == nullptr) return "";
  const ASN1_STRING* text = ::X509_NAME_ENTRY_get_data(entry);
  return {reinterpret_cast<const char*>(::ASN1_STRING_get0_data(text)),
          static_cast<std::size_t>(::ASN1_STRING_length(text))};
}

void set_up(SSL_CTX* context, int oldest_version, int verification = SSL_VERIFY_PEER) {
  SSL_CTX_set_min_proto_version(context, oldest_version);
  SSL_CTX_set_mode(context,
                   SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  ::SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  ::SSL_CTX_set_num_tickets(context, 0);
  ::SSL_CTX_set_verify(context, verification, nullptr);
}

// Uses the first certificate of the chain as our own.
bool use_own(SSL_CTX* context, const Bio& chain, const std::string& key) {
  return ::SSL_CTX_use_certificate(context, read_certificate(chain).get()) == 1 &&
         ::SSL_CTX_use_PrivateKey(context, read_private_key(key).get()) == 1 &&
         ::SSL_CTX_check_private_key(context) == 1;
}

}  // namespace

Result<TlsContext> TlsContext::make(Side side, const Credentials& own, const std::string& pin) {
  const auto kept_pin = std::make_shared<std::string>(pin);
  const std::shared_ptr<SSL_CTX> context{::SSL_CTX_new(::TLS_method()),
                                         [kept_pin](SSL_CTX* made) { ::SSL_CTX_free(made); }};
  if (!context) return last_error("set up TLS");
  set_up(context.get(), TLS1_3_VERSION);
  if (side == Side::kClient) ::SSL_CTX_set_cert_verify_callback(context.get(), verify_by_pin, kept_pin.get());
  const TlsContext made{side == Side::kClient ? kServerName : "", context};
  if (own.certificate.empty()) return made;

  const Bio chain = reader(own.certificate);
  if (!use_own(context.get(), chain, own.key)) return last_error("load a certificate");
  if (const Certificate issuer = read_certificate(chain);
      issuer && fingerprint(::X509_get0_pubkey(issuer.get())) == pin)
    ::X509_STORE_add_cert(::SSL_CTX_get_cert_store(context.get()), issuer.get());
  ::ERR_clear_error();
  return made;
}

Result<TlsContext> TlsContext::for_host(const std::string& host, const std::string& authorities,
                                        const Credentials& own) {
  const std::shared_ptr<SSL_CTX> context{::SSL_CTX_new(::TLS_method()), ::SSL_CTX_free};
  if (!context) return last_error("set up TLS");
  set_up(context.get(), TLS1_2_VERSION);
  if (authorities.empty()) ::SSL_CTX_set_default_verify_paths(context.get());
  const Bio trusted = reader(authorities);
  while (const Certificate authority = read_certificate(trusted))
    ::X509_STORE_add_cert(::SSL_CTX_get_cert_store(context.get()), authority.get());
  const Bio chain = reader(own.certificate);
  if (!own.certificate.empty() && !use_own(context.get(), chain, own.key))
    return last_error("load the certificate and its key, which must have no password");
  while (const Certificate issuer = read_certificate(chain)) SSL_CTX_add1_chain_cert(context.get(), issuer.get());
  ::ERR_clear_error();
  return TlsContext{host, context};
}

TlsContext TlsContext::unverified(const std::string& host) {
  // Made on first use, because setting TLS up costs megabytes that most nodes never need.
  static const std::shared_ptr<SSL_CTX> context = [] {
    SSL_CTX* made = ::SSL_CTX_new(::TLS_client_method());
    set_up(made, TLS1_VERSION, SSL_VERIFY_NONE);
    return std::shared_ptr<SSL_CTX>{made, ::SSL_CTX_free};
  }();
  return {host, context};
}

TlsSession TlsContext::begin(int socket) const {
  const std::shared_ptr<SSL> session{::SSL_new(context_.get()), [context = context_](SSL* made) { ::SSL_free(made); }};
  ::SSL_set_fd(session.get(), socket);
  if (!host_.empty()) ::SSL_set1_host(session.get(), host_.c_str());
  if (!host_.empty() && !manifests::ip_address_problem(host_).empty())
    ::SSL_ctrl(session.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, std::string{host_}.data());
  host_.empty() ? ::SSL_set_accept_state(session.get()) : ::SSL_set_connect_state(session.get());
  return TlsSession{session};
}

Transfer TlsSession::outcome(int result, std::size_t bytes) const {
  const int code = errno;
  switch (::SSL_get_error(session_.get(), result)) {
    case SSL_ERROR_NONE: return {bytes};
    case SSL_ERROR_WANT_READ: return {.awaits = POLLIN};
    case SSL_ERROR_WANT_WRITE: return {.awaits = POLLOUT};
    case SSL_ERROR_ZERO_RETURN: return {.end = Error{"the connection was closed", ErrorKind::kClosed}};
    case SSL_ERROR_SYSCALL: return {.end = errno_error(std::strerror(code), code)};
    default: break;
  }
  if (ERR_GET_REASON(::ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER)
    return {.end = Error{last_error("TLS").message, ErrorKind::kNotTls}};
  const long verification = ::SSL_get_verify_result(session_.get());
  if (verification == X509_V_OK || ::SSL_get_verify_mode(session_.get()) == SSL_VERIFY_NONE)
    return {.end = last_error("TLS")};
  const char* host = ::SSL_get_servername(session_.get(), TLSEXT_NAMETYPE_host_name);
  const bool is_within_cluster = host != nullptr && host == std::string_view{kServerName};
  return {.end =
              Error{std::string{"its certificate is "} + (is_within_cluster ? "not of this cluster" : "not trusted") +
                    ": " + ::X509_verify_cert_error_string(verification)}};
}

Transfer TlsSession::read(char* buffer, std::size_t size) {
  std::size_t bytes = 0;
  ::ERR_clear_error();
  const int result = ::SSL_read_ex(session_.get(), buffer, size, &bytes);
  return outcome(result, bytes);
}

Transfer TlsSession::write(std::string_view data) {
  std::size_t bytes = 0;
  ::ERR_clear_error();
  const int result = ::SSL_write_ex(session_.get(), data.data(), data.size(), &bytes);
  return outcome(result, bytes);
}

std::optional<Peer> TlsSession::peer() const {
  const X509* certificate = ::SSL_get0_peer_certificate(session_.get());
  if (certificate == nullptr || ::SSL_get_verify_result(session_.get()) != X509_V_OK) return std::nullopt;
  std::tm expiry{};
  ::ASN1_TIME_to_tm(::X509_get0_notAfter(certificate), &expiry);
  return Peer{name_part(certificate, NID_commonName), name_part(certificate, NID_organizationName),
              fingerprint(::X509_get0_pubkey(certificate)), std::chrono::system_clock::from_time_t(::timegm(&expiry))};
}

}  // namespace podkeeper::api
