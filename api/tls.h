// TLS 1.3 between the members of a cluster, on non-blocking sockets.
#pragma once

#include <memory>
#include <optional>

#include "api/certificates.h"

struct ssl_ctx_st;
struct ssl_st;

namespace podkeeper::api {

// Whom a verified certificate names.
struct Peer {
  std::string name;
  std::string group;
  std::string fingerprint;
  WallTime expires;
};

// What came of one attempt to read or write.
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

// Trusts the one authority that has the fingerprint `pin`. A client may have no credentials.
class TlsContext {
 public:
  enum class Side : std::uint8_t { kClient, kServer };

  static Result<TlsContext> make(Side side, const Credentials& own, const std::string& pin);
  TlsSession begin(int socket) const;

 private:
  TlsContext(Side side, std::shared_ptr<ssl_ctx_st> context) : side_{side}, context_{std::move(context)} {}

  Side side_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace podkeeper::api
