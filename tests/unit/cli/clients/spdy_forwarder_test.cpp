// What an end of a port-forward does about a peer that kubectl would never be.
#include "cli/clients/spdy_forwarder.h"

#include <csignal>

#include <gmock/gmock.h>

#include "cli/clients/exec_streams.h"
#include "tests/fuzz/stream_parsers.h"
#include "tests/support/system.h"

namespace podkeeper::testing {
namespace {

using cli::SpdyForwarder;

// What that side answers to the frames, up to its answer to a last ping.
std::string answer_of(SpdyForwarder::Side side, const std::string& frames) {
  std::signal(SIGPIPE, SIG_IGN);
  EventLoop loop;
  auto ends = must(cli::make_socket_pair());
  std::optional<SpdyForwarder> forwarder;
  forwarder.emplace(loop, side, std::make_unique<api::Connection>(loop, std::move(ends[0])),
                    SpdyForwarder::Handlers{[&] { loop.post([&] { forwarder.reset(); }); }});
  const std::string ping = api::SpdyWriter::ping(side == SpdyForwarder::Side::kPod ? 7 : 8);
  std::string answer;
  api::Connection peer{loop, std::move(ends[1])};
  peer.handle({[&](std::string_view data) { answer.append(data).ends_with(ping) ? loop.stop() : void(); },
               [&](const Error&) { loop.stop(); }});
  peer.send(frames + ping);
  loop.run();
  return spdy_transcript(answer, answer.size());
}

class SpdyPeer : public ::testing::Test {
 protected:
  void open(std::uint32_t stream, const char* type, const std::string& request, const char* port = "80") {
    frames += writer_.open(stream, {{"streamtype", type}, {"requestid", request}, {"port", port}});
  }

  std::string frames;

 private:
  api::SpdyWriter writer_;
};

TEST_F(SpdyPeer, AClientOpensNothingForANode) {
  open(1, "error", "0");
  open(3, "data", "0");

  EXPECT_EQ(answer_of(SpdyForwarder::Side::kClient, frames), "[reset 1][reset 3][ping 8]");
}

TEST_F(SpdyPeer, BadStreamsAreRefusedOneByOne) {
  open(1, "data", "alone");
  open(2, "error", "even");
  open(3, "error", std::string(65, 'x'));
  open(5, "error", "bad port");
  open(5, "error", "again");
  open(7, "data", "bad port", "65536");

  EXPECT_EQ(answer_of(SpdyForwarder::Side::kPod, frames),
            "[reset 1][reset 2][reset 3][reset 5][data 5]a stream needs the streamtype error or data, and a port from "
            "1 to 65535[end 5][reset 7][ping 7]");
}

TEST_F(SpdyPeer, AConnectionPastTheLimitIsRefusedUntilAnotherHasEnded) {
  for (std::uint32_t stream = 1; stream <= 2049; stream += 2) open(stream, "error", std::to_string(stream));
  frames += api::SpdyWriter::reset(1, api::SpdyWriter::Why::kCancelled);
  open(2051, "error", "next");

  EXPECT_EQ(answer_of(SpdyForwarder::Side::kPod, frames), "[reset 2049][ping 7]");
}

TEST_F(SpdyPeer, AMalformedFrameClosesTheLink) {
  EXPECT_EQ(answer_of(SpdyForwarder::Side::kPod, "\x80\x02 not version 3"), "");
}

}  // namespace
}  // namespace podkeeper::testing
