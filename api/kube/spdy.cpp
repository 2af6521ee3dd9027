#include "api/kube/spdy.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/text.h"

namespace podkeeper::api {
namespace {

constexpr std::size_t kSpdyFrameHeader = 8;
constexpr std::uint32_t kSpdyControlVersion3 = 0x8003;
constexpr std::uint32_t kSpdyStreamBits = 0x7fffffff;
constexpr std::uint32_t kSpdyFin = 1;

enum class SpdyControl : std::uint8_t { kSynStream = 1, kSynReply = 2, kReset = 3, kPing = 6, kHeaders = 8 };

// Numbers are big-endian.
std::uint32_t spdy_number_in(std::string_view bytes, std::size_t offset, std::size_t size) {
  std::uint32_t number = 0;
  for (const unsigned char byte : bytes.substr(offset, size)) number = (number << 8U) | byte;
  return number;
}

std::string spdy_number(std::size_t number, std::size_t size = 4) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

std::string after_its_length(std::string_view text) { return spdy_number(text.size()).append(text); }

std::string spdy_control_frame(SpdyControl type, const std::string& body) {
  return spdy_number(kSpdyControlVersion3, 2) + spdy_number(static_cast<std::size_t>(type), 2) + after_its_length(body);
}

Result<SpdyHeaders> spdy_headers_in(std::string_view block) {
  bool is_short = false;
  const auto take = [&](std::size_t size) {
    const std::string_view taken = block.substr(0, size);
    block.remove_prefix(taken.size());
    is_short = is_short || taken.size() < size;
    return taken;
  };
  const auto take_number = [&] { return spdy_number_in(take(4), 0, 4); };
  const std::uint32_t count = take_number();
  if (count > kMostSpdyHeaders) return Error{"a frame has more than " + std::to_string(kMostSpdyHeaders) + " headers"};
  SpdyHeaders headers;
  for (std::uint32_t index = 0; index < count; ++index) {
    const std::string name = lower_case(take(take_number()));
    headers[name] = take(take_number());
  }
  if (is_short || !block.empty()) return Error{"a header block is malformed"};
  return headers;
}

}  // namespace

struct SpdyReader::Inflater {
  Inflater() = default;
  Inflater(const Inflater&) = delete;
  ~Inflater() { ::inflateEnd(&stream); }

  z_stream stream{};
};

std::string spdy_dictionary() {
  constexpr std::string_view kWords =
      "options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,accept-ranges,age,"
      "allow,authorization,cache-control,connection,content-base,content-encoding,content-language,content-length,"
      "content-location,content-md5,content-range,content-type,date,etag,expect,expires,from,host,if-match,"
      "if-modified-since,if-none-match,if-range,if-unmodified-since,last-modified,location,max-forwards,pragma,"
      "proxy-authenticate,proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,"
      "user-agent,vary,via,warning,www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,public,set-cookie,"
      "keep-alive,origin";
  std::string dictionary;
  for (const std::string_view word : split(kWords, ',')) dictionary += after_its_length(word);
  return dictionary +
         "100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505"
         "203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized"
         "403 Forbidden404 Not Found500 Internal Server Error501 Not Implemented503 Service Unavailable"
         "Jan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMT"
         "chunked,text/html,image/png,image/jpg,image/gif,application/xml,application/xhtml+xml,text/plain,"
         "text/javascript,publicprivatemax-age=gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0.";
}

Result<void> SpdyReader::read(std::string_view bytes, const OnEvent& on_event) {
  while (state_ && !bytes.empty()) state_ = read_some(bytes, on_event);
  return state_;
}

Result<void> SpdyReader::read_some(std::string_view& bytes, const OnEvent& on_event) {
  const bool is_in_header = frame_.size() < kSpdyFrameHeader;
  const std::string_view piece = bytes.substr(0, is_in_header ? kSpdyFrameHeader - frame_.size() : body_left_);
  bytes.remove_prefix(piece.size());
  if (is_in_header) frame_ += piece;
  if (frame_.size() < kSpdyFrameHeader) return {};
  body_left_ = is_in_header ? spdy_number_in(frame_, 5, 3) : body_left_ - piece.size();

  const std::uint32_t first_word = spdy_number_in(frame_, 0, 4);
  if (first_word <= kSpdyStreamBits) {
    if (!is_in_header) on_event({SpdyEvent::Type::kData, first_word, piece});
    if (body_left_ > 0) return {};
    if ((spdy_number_in(frame_, 4, 1) & kSpdyFin) != 0) on_event({SpdyEvent::Type::kEnd, first_word});
  } else {
    if (spdy_number_in(frame_, 0, 2) != kSpdyControlVersion3) return Error{"a frame is not of SPDY's version 3"};
    if (body_left_ > kLargestSpdyControlFrame) return Error{"a control frame is larger than 16 KiB"};
    if (!is_in_header) frame_ += piece;
    if (body_left_ > 0) return {};
    if (auto taken = read_control_frame(on_event); !taken) return taken;
  }
  frame_.clear();
  return {};
}

Result<void> SpdyReader::read_control_frame(const OnEvent& on_event) {
  const auto is = [&](SpdyControl type) { return spdy_number_in(frame_, 2, 2) == static_cast<std::uint32_t>(type); };
  const bool has_headers = is(SpdyControl::kSynStream) || is(SpdyControl::kSynReply) || is(SpdyControl::kHeaders);
  if (!has_headers && !is(SpdyControl::kReset) && !is(SpdyControl::kPing)) return {};
  const std::string_view body = std::string_view{frame_}.substr(kSpdyFrameHeader);
  const std::size_t fixed_part = is(SpdyControl::kSynStream) ? 10 : 4;
  if (body.size() < fixed_part) return Error{"a control frame is too short"};
  const std::uint32_t id = spdy_number_in(body, 0, 4);
  const std::uint32_t stream = id & kSpdyStreamBits;
  if (is(SpdyControl::kPing)) on_event({SpdyEvent::Type::kPing, id});
  if (is(SpdyControl::kReset)) on_event({SpdyEvent::Type::kReset, stream});
  if (!has_headers) return {};
  // All the blocks are one zlib stream, so even those that are of no use must be inflated.
  const auto block = inflate(body.substr(fixed_part));
  auto headers = block ? spdy_headers_in(*block) : block.error();
  if (!headers) return headers.error();
  if (is(SpdyControl::kSynStream)) on_event({SpdyEvent::Type::kOpen, stream, {}, std::move(*headers)});
  if ((spdy_number_in(frame_, 4, 1) & kSpdyFin) != 0) on_event({SpdyEvent::Type::kEnd, stream});
  return {};
}

Result<std::string> SpdyReader::inflate(std::string_view block) {
  if (!inflater_) {
    inflater_ = std::make_shared<Inflater>();
    if (inflateInit(&inflater_->stream) != Z_OK) return Error{"zlib cannot start"};
  }
  std::string inflated(kLargestSpdyHeaderBlock + 1, '\0');
  z_stream& stream = inflater_->stream;
  stream.next_in = reinterpret_cast<const Bytef*>(block.data());
  stream.avail_in = block.size();
  stream.next_out = reinterpret_cast<Bytef*>(inflated.data());
  stream.avail_out = inflated.size();
  int status = ::inflate(&stream, Z_SYNC_FLUSH);
  if (status == Z_NEED_DICT) {
    const std::string dictionary = spdy_dictionary();
    status = ::inflateSetDictionary(&stream, reinterpret_cast<const Bytef*>(dictionary.data()), dictionary.size());
    if (status == Z_OK) status = ::inflate(&stream, Z_SYNC_FLUSH);
  }
  if (status != Z_OK) return Error{"a header block cannot be inflated"};
  if (stream.avail_out == 0) return Error{"a header block is larger than 16 KiB"};
  inflated.resize(inflated.size() - stream.avail_out);
  return inflated;
}

// The headers go uncompressed, in a stored block. An empty one follows, which is how zlib marks a flush.
std::string SpdyWriter::header_block(const SpdyHeaders& headers) {
  const auto stored = [](const std::string& bytes) {
    const auto low = static_cast<char>(bytes.size());
    const auto high = static_cast<char>(bytes.size() >> 8U);
    return std::string{'\0', low, high, static_cast<char>(~low), static_cast<char>(~high)} + bytes;
  };
  std::string plain = spdy_number(headers.size());
  for (const auto& [name, value] : headers) plain.append(after_its_length(name)).append(after_its_length(value));
  return (std::exchange(has_begun_, true) ? "" : "\x78\x01") + stored(plain) + stored("");
}

std::string SpdyWriter::open(std::uint32_t stream, const SpdyHeaders& headers) {
  return spdy_control_frame(SpdyControl::kSynStream,
                            spdy_number(stream) + std::string(6, '\0') + header_block(headers));
}

std::string SpdyWriter::accept(std::uint32_t stream) {
  return spdy_control_frame(SpdyControl::kSynReply, spdy_number(stream) + header_block({}));
}

std::string SpdyWriter::data(std::uint32_t stream, std::string_view bytes) {
  return spdy_number(stream) + after_its_length(bytes);
}

std::string SpdyWriter::end(std::uint32_t stream) { return spdy_number(stream) + spdy_number(kSpdyFin << 24U); }

std::string SpdyWriter::reset(std::uint32_t stream, Why why) {
  return spdy_control_frame(SpdyControl::kReset, spdy_number(stream) + spdy_number(static_cast<std::size_t>(why)));
}

std::string SpdyWriter::ping(std::uint32_t id) { return spdy_control_frame(SpdyControl::kPing, spdy_number(id)); }

}  // namespace podkeeper::api
