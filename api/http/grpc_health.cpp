// One request needs little of HTTP/2: its header is written without compression, and the answer's is never read.
#include "api/http/grpc_health.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/text.h"

namespace podkeeper::api {
namespace {

enum FrameType : std::uint8_t { kDataFrame = 0, kHeadersFrame = 1, kResetFrame = 3, kSettingsFrame = 4 };
enum FrameFlag : std::uint8_t { kNoFlag = 0, kEndStream = 1, kEndHeaders = 4, kPadded = 8 };

constexpr std::size_t kFrameHeadBytes = 9;
// The prefix of a gRPC message says whether it is compressed, and gives its length.
constexpr std::size_t kMessageHeadBytes = 5;
// HTTP/2's limit, unless a peer raises it.
constexpr std::size_t kLargestFrame = 16384;

std::string big_endian(std::size_t number, std::size_t bytes) {
  std::string text(bytes, '\0');
  for (; bytes > 0; number >>= 8U) text[--bytes] = static_cast<char>(number & 0xffU);
  return text;
}

std::size_t from_big_endian(std::string_view bytes) {
  std::size_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8U | byte;
  return number;
}

// Settings belong to the connection, which is stream 0, and the rest to our one request.
std::string http2_frame(FrameType type, FrameFlag flag, const std::string& payload) {
  return big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flag, 1) +
         big_endian(type == kSettingsFrame ? 0 : 1, 4) + payload;
}

std::string health_request(const Address& address, const std::string& service) {
  const std::string authority = address.host + ":" + std::to_string(address.port);
  const std::initializer_list<std::pair<std::string_view, std::string_view>> fields{
      {":method", "POST"},
      {":scheme", "http"},
      {":authority", authority},
      {":path", "/grpc.health.v1.Health/Check"},
      {"te", "trailers"},
      {"content-type", "application/grpc"},
      {"user-agent", "kube-probe/1.34"}};
  std::string header;
  // HPACK's literal form, for texts of less than 127 bytes.
  for (const auto& [name, value] : fields)
    header.append(big_endian(name.size(), 2)).append(name).append(big_endian(value.size(), 1)).append(value);
  std::string message;
  if (!service.empty()) protozero::pbf_writer{message}.add_string(1, service);
  return "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2_frame(kSettingsFrame, kNoFlag, "") +
         http2_frame(kHeadersFrame, kEndHeaders, header) +
         http2_frame(kDataFrame, kEndStream, big_endian(message.size(), kMessageHeadBytes) + message);
}

// False until the whole HealthCheckResponse has come.
Result<bool> is_serving(std::string_view body) {
  if (body.size() < kMessageHeadBytes) return false;
  const std::size_t size = from_big_endian(body.substr(0, kMessageHeadBytes));
  if (size > kLargestFrame) return Error{"the reply is not gRPC"};
  if (body.size() < kMessageHeadBytes + size) return false;
  std::int32_t status = 0;
  try {
    protozero::pbf_reader reader{body.data() + kMessageHeadBytes, size};
    if (reader.next(1, protozero::pbf_wire_type::varint)) status = reader.get_enum();
  } catch (const protozero::exception&) {
    return Error{"the reply is not gRPC"};
  }
  if (status == 1) return true;
  return Error{std::string{"the health service answers "} + (status == 2 ? "NOT_SERVING" : "UNKNOWN")};
}

}  // namespace

GrpcHealthCheck::GrpcHealthCheck(EventLoop& loop, const Address& address, std::string service, Done done)
    : service_{std::move(service)}, done_{std::move(done)} {
  const auto on_closed = [this](const Error& error) {
    complete(error.is(ErrorKind::kClosed) ? Error{"the connection was closed without a reply"} : error);
  };
  dialer_.emplace(loop, address, [this, &loop, address, on_closed](Result<UniqueFd> socket) {
    if (!socket) return complete(socket.error());
    connection_.emplace(loop, std::move(*socket)).handle({std::bind_front(&GrpcHealthCheck::receive, this), on_closed});
    connection_->send(health_request(address, service_));
  });
}

void GrpcHealthCheck::receive(std::string_view data) {
  unparsed_ += data;
  const auto serves = take_frames();
  if (serves && !*serves) return;
  connection_.reset();
  complete(serves ? Result<void>{} : serves.error());
}

// False until the answer has come.
Result<bool> GrpcHealthCheck::take_frames() {
  while (unparsed_.size() >= kFrameHeadBytes) {
    const std::size_t size = from_big_endian(unparsed_.substr(0, 3));
    const auto type = static_cast<std::uint8_t>(unparsed_[3]);
    const auto flags = static_cast<std::uint8_t>(unparsed_[4]);
    if (size > kLargestFrame || (!has_settings_ && type != kSettingsFrame))
      return Error{"the server does not speak gRPC without TLS"};
    has_settings_ = true;
    if (unparsed_.size() < kFrameHeadBytes + size) break;
    std::string payload = unparsed_.substr(kFrameHeadBytes, size);
    unparsed_.erase(0, kFrameHeadBytes + size);
    if (type == kDataFrame) {
      const bool is_padded = (flags & kPadded) != 0 && size > 0;
      body_ += is_padded ? payload.substr(1, size - 1 - from_big_endian(payload.substr(0, 1))) : payload;
      if (auto serves = is_serving(body_); !serves || *serves) return serves;
    }
    if (type == kResetFrame || (type <= kHeadersFrame && (flags & kEndStream) != 0))
      return Error{"the server has no grpc.health.v1.Health" + (service_.empty() ? "" : " for " + quote(service_)) +
                   ", or refuses the call"};
  }
  return false;
}

}  // namespace podkeeper::api
