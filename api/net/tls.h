// TLS on non-blocking sockets.
#pragma once

#include <memory>
#include <optional>

#include "api/net/certificates.h"

struct ssl_ctx_st;
struct ssl_st;

namespace podkeeper::api {

// The identity in a verified certificate.
struct Peer {
  std::string name;
  std::string group;
  std::string fingerprint;
  WallTime expires;
};

inline bool is_coordinator(const std::optional<Peer>& peer) { return peer && peer->group == kCoordinators; }

// The result of one attempt to read or write.
struct Transfer {
  std::size_t bytes = 0;
  short awaits = 0;  // poll()'s event, if nothing could be moved yet.
  std::optional<Error> end;
};

class TlsSession {
 public:
  Transfer read(char* buffer, std::size_t size);
  Transfer write(std::string_view data);
  std::optional<Peer> peer() const;

 private:
  friend class TlsContext;
  explicit TlsSession(std::shared_ptr<ssl_st> session) : session_{std::move(session)} {}
  Transfer outcome(int result, std::size_t bytes) const;

  std::shared_ptr<ssl_st> session_;
};

// A client may have no credentials.
class TlsContext {
 public:
  enum class Side : std::uint8_t { kClient, kServer };

  // Within a cluster: TLS 1.3, trusting the one authority that has the fingerprint `pin`.
  static Result<TlsContext> make(Side side, const Credentials& own, const std::string& pin);
  // The client of someone else's server. With no `authorities`, it trusts the host's.
  static Result<TlsContext> for_host(const std::string& host, const std::string& authorities, const Credentials& own);
  // A client that checks no certificate, as in the kubelet's probes and hooks.
  static TlsContext unverified(const std::string& host);
  TlsSession begin(int socket) const;

 private:
  TlsContext(std::string host, std::shared_ptr<ssl_ctx_st> context)
      : host_{std::move(host)}, context_{std::move(context)} {}

  std::string host_;  // The name of the server that a client expects; empty for a server.
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace podkeeper::api
