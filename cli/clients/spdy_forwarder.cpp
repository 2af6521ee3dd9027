#include "cli/clients/spdy_forwarder.h"

#include "api/http/stream_protocols.h"

namespace podkeeper::cli {
namespace {

using api::SpdyWriter;

// A link that is not being read is written to, since only that finds out whether its peer has gone.
constexpr Duration kPausedPingPeriod = 5s;
constexpr std::size_t kLongestRequestId = 64;
// Only a peer that sends requests and reads no answers can get the link this far behind.
constexpr std::size_t kLargestLinkBacklog = 64U << 20U;

// A client's streams and pings have odd ids. Our own client gives errors 1, 5, 9 and data 3, 7, 11.
bool is_clients_id(std::uint32_t id) { return id % 2 == 1; }
bool is_own_error_stream(std::uint32_t id) { return id % 4 == 1; }

}  // namespace

SpdyForwarder::SpdyForwarder(EventLoop& loop, Side side, std::unique_ptr<api::Connection> link, Handlers handlers)
    : side_{side},
      link_{std::move(link)},
      handlers_{std::move(handlers)},
      tunnels_{loop,
               {.on_data =
                    [this](Id id, std::string_view data) {
                      link_->send(SpdyWriter::data(id, data));
                      return link_->unsent_bytes() <= api::kWriteHighWaterMark;
                    },
                .on_input_ended =
                    [this](Id id) {
                      link_->send(SpdyWriter::end(id));
                      end_error_stream(id);
                    },
                .on_broken =
                    [this](Id id, const std::string& message) {
                      end_error_stream(id, message);
                      link_->send(SpdyWriter::reset(id, SpdyWriter::Why::kCancelled));
                    },
                .on_change = [this] { update(); }}},
      next_ping_{loop,
                 [this] {
                   if (!link_ || !is_paused_) return;
                   link_->send(SpdyWriter::ping(side_ == Side::kClient ? 1 : 2));
                   next_ping_.set(monotonic_now() + kPausedPingPeriod);
                 }},
      deadline_{loop, [this] { end(); }} {
  link_->handle({[this](std::string_view bytes) { receive(bytes); }, [this](const Error&) { lose_link(); },
                 [this] { tunnels_.resume(); }});
}

void SpdyForwarder::forward(UniqueFd socket, int port) {
  if (!link_) return;
  if (tunnels_.size() >= kMostForwardedConnections)
    return report(std::to_string(kMostForwardedConnections) + " connections are open already");
  api::SpdyHeaders headers{{"port", std::to_string(port)}, {"requestid", std::to_string(last_stream_)}};
  const Id errors = last_stream_ == 0 ? 1 : last_stream_ + 2;
  last_stream_ = errors + 2;
  headers["streamtype"] = "error";
  link_->send(writer_.open(errors, headers) + SpdyWriter::end(errors));
  headers["streamtype"] = "data";
  link_->send(writer_.open(last_stream_, headers));
  tunnels_.add(last_stream_, std::move(socket));
}

void SpdyForwarder::receive(std::string_view bytes) {
  auto read = reader_.read(bytes, [this](const api::SpdyEvent& event) { take(event); });
  if (link_->unsent_bytes() > kLargestLinkBacklog) read = Error{"the peer does not read"};
  if (read) return update();
  report("SPDY: " + read.error().message);
  lose_link();
}

void SpdyForwarder::take(const api::SpdyEvent& event) {
  using Type = api::SpdyEvent::Type;
  switch (event.type) {
    case Type::kOpen: return open(event.id, event.headers);
    case Type::kData:
      return side_ == Side::kClient && is_own_error_stream(event.id) ? report(event.data)
                                                                     : tunnels_.write(event.id, event.data);
    case Type::kEnd: return tunnels_.end_output(event.id);
    case Type::kReset:
      // A client must still get what the pod sent before; what a client has given up is of no use to the pod.
      side_ == Side::kClient ? tunnels_.finish(event.id) : tunnels_.drop(event.id);
      std::erase_if(awaiting_data_, [&](const auto& entry) { return entry.second == event.id; });
      return end_error_stream(event.id);
    case Type::kPing:
      if (is_clients_id(event.id) == (side_ == Side::kPod)) link_->send(SpdyWriter::ping(event.id));
      return;
  }
}

void SpdyForwarder::open(Id stream, const api::SpdyHeaders& headers) {
  const auto header = [&](const char* name) { return headers.contains(name) ? headers.at(name) : ""; };
  const auto refuse = [&] { link_->send(SpdyWriter::reset(stream, SpdyWriter::Why::kRefused)); };
  // A client opens nothing for its peer, which could otherwise reach the ports of the user's machine.
  if (side_ == Side::kClient || !is_clients_id(stream) || stream <= last_stream_) return refuse();
  last_stream_ = stream;
  const std::string request = header("requestid");
  if (header("streamtype") == "error") {
    if (is_winding_down_ || request.size() > kLongestRequestId ||
        awaiting_data_.size() + tunnels_.size() >= kMostForwardedConnections ||
        !awaiting_data_.emplace(request, stream).second)
      return refuse();
    return link_->send(writer_.accept(stream));
  }
  const auto errors = awaiting_data_.extract(request);
  if (!errors) return refuse();
  error_streams_[stream] = errors.mapped();
  const auto port = api::parse_port_number(header("port"));
  if (header("streamtype") != "data" || !port) {
    end_error_stream(stream, "a stream needs the streamtype error or data, and a port from 1 to 65535");
    return refuse();
  }
  link_->send(writer_.accept(stream));
  tunnels_.dial(stream, *port);
}

// kubectl ends all forwarding at any text here. So a connection that is reset, as PostgreSQL's often are, gets none.
void SpdyForwarder::end_error_stream(Id data_stream, const std::string& message) {
  const auto errors = error_streams_.extract(data_stream);
  if (!errors) return;
  if (!message.empty()) link_->send(SpdyWriter::data(errors.mapped(), message));
  link_->send(SpdyWriter::end(errors.mapped()));
}

void SpdyForwarder::report(std::string_view problem) const {
  if (handlers_.on_problem) handlers_.on_problem(problem);
}

void SpdyForwarder::wind_down() {
  if (!std::exchange(is_winding_down_, true)) deadline_.set(monotonic_now() + kForwardWindDown);
  update();
}

void SpdyForwarder::lose_link() {
  link_.reset();
  tunnels_.finish_all();
  wind_down();
}

void SpdyForwarder::update() {
  if (!link_) return tunnels_.size() == 0 ? end() : void();
  if (is_winding_down_ && !tunnels_.has_open_input()) link_->end_output();
  if (tunnels_.is_full() == is_paused_) return;
  is_paused_ = !is_paused_;
  link_->pause_reading(is_paused_);
  if (is_paused_) next_ping_.set(monotonic_now() + kPausedPingPeriod);
}

void SpdyForwarder::end() {
  if (const Callback ended = std::exchange(handlers_.on_end, nullptr)) ended();
}

}  // namespace podkeeper::cli
