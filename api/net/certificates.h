// The cluster's keys and certificates, as PEM text. Keys are P-256.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace podkeeper::api {

// Every coordinator's certificate has this name, whatever address it is reached at.
inline constexpr const char* kServerName = "podkeeper";
inline constexpr std::string_view kAdministrators = "system:masters";
// The holders of kubeconfigs. Such a certificate is worth nothing without the coordinator's record of it.
inline constexpr std::string_view kUsers = "podkeeper:users";
inline constexpr std::string_view kNodes = "system:nodes";
// Root on a coordinator's machine, by its socket or its certificate.
inline constexpr std::string_view kCoordinators = "podkeeper:coordinators";

struct Credentials {
  std::string key;
  std::string certificate;  // It may be followed by its issuer's.
};

enum class Purpose : std::uint8_t { kAuthority, kServer, kClient };

struct CertificateOrder {
  Purpose purpose;
  std::string public_key;
  std::string name;
  std::string group;
  std::optional<Duration> lifetime;  // Without one, it is valid from 1970 to 2200.
  std::vector<std::string> aliases;  // Of a server: DNS:example.com, IP:10.0.0.1.
};

std::string new_private_key();
Result<std::string> public_key_of(const std::string& private_key);
// An authority signs its own order, and has no certificate yet.
Result<std::string> issue_certificate(const CertificateOrder& order, const Credentials& issuer);
// The SHA-256 digest of the key.
Result<std::string> fingerprint_of(const std::string& public_key);

// When the first certificate in the text expires. Absent if there is none.
std::optional<WallTime> expiry_of(const std::string& certificate);

std::string random_bytes(std::size_t count);
std::string keyed_digest(std::string_view key, std::string_view message);
// Compares in constant time, so that the timing reveals nothing of a secret.
bool secrets_match(std::string_view left, std::string_view right);

}  // namespace podkeeper::api
