// The HTTP messages that the client and the server share.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/net/tls.h"
#include "manifests/objects/manifest_file.h"

namespace podkeeper::api {

inline constexpr const char* kJson = "application/json";
inline constexpr const char* kKubernetesVersion = "v1.34.0+podkeeper";

using Headers = std::multimap<std::string, std::string, std::less<>>;

// Reads a boolean for which a typo must not count as either, in the spellings that clients use, such as Python's True.
std::optional<bool> parse_flag(std::string_view text);

// Where a request has come from.
struct Origin {
  std::string address;     // The client's IP address; empty on a Unix socket.
  std::string relayed_by;  // The host and port of the server that the client has connected to, if that is another.
};

struct Request {
  std::string method = "GET";
  std::string path;
  Headers query;
  Headers headers;  // A server has their names in lower case.
  std::string body;
  std::optional<Peer> peer;
  Origin origin;

  // The first of that name, or nothing.
  std::string_view parameter(std::string_view name) const;
  std::string_view header(std::string_view name) const;
  // As in Kubernetes, a parameter that is there is true unless it is 0 or false.
  bool flag(std::string_view name) const { return query.contains(name) && parse_flag(parameter(name)).value_or(true); }

  // The path and the query, escaped.
  std::string target() const;
  void set_target(std::string_view target);
};

struct Response {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  std::vector<std::string> warnings;
  std::string location;  // Only a client fills it in.

  bool is_redirect() const { return status / 100 == 3 && !location.empty(); }
};

Request json_request(std::string method, std::string path, const json::value& body);
Response json_response(const json::value& body, int status = 200);
// The JSON body of a 2xx response. Any other becomes an error with the body's message and the HTTP status.
Result<json::value> document_of(const Result<Response>& response);

}  // namespace podkeeper::api
