#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <bit>

#include "cli/clients/exec_streams.h"
#include "cli/clients/pod_query.h"
#include "cli/daemons/answer_call.h"
#include "runtime/client/exec_call.h"

namespace podkeeper::cli {
namespace {

using api::ExecChannel;

// The Python client decodes each message by itself, so the first bytes of a character wait this long for the rest.
constexpr Duration kSplitCharacterWait = 200ms;

// How many of the last bytes may begin a character. It is 0 unless all before them is UTF-8.
std::size_t split_character_size(std::string_view text) {
  for (std::size_t size = 1; size <= std::min<std::size_t>(3, text.size()); ++size) {
    const auto ones = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text[text.size() - size])));
    if (ones != 1) return ones > size && ones <= 4 && is_valid_utf8(text.substr(0, text.size() - size)) ? size : 0;
  }
  return 0;
}

json::value status_for(const runtime::ExecResult& result) {
  if (result.exit_code == 0) return {{"metadata", json::object{}}, {"status", "Success"}};
  if (!result.exit_code)
    return {{"status", "Failure"},
            {"message", result.error.empty() ? "the container is not running" : repair_utf8(result.error)}};
  const std::string code = std::to_string(*result.exit_code);
  const json::value cause{{"reason", "ExitCode"}, {"message", code}};
  return {{"status", "Failure"},
          {"reason", "NonZeroExitCode"},
          {"message", "command terminated with exit code " + code},
          {"details", {{"causes", json::array(1, cause)}}}};
}

class RemoteExec {
 public:
  explicit RemoteExec(const AnsweredCall& call)
      : arguments_{call.target}, request_{call.request}, protocol_{call.protocol} {}

  void run() { loop_.run(); }

 private:
  void open() {
    // As in Kubernetes, an empty message on the lowest channel in use tells the client that the streams are ready.
    const ExecChannel errors_or_result = request_.flag("stderr") ? ExecChannel::kErrors : ExecChannel::kResult;
    link_.send(request_.flag("stdout") ? ExecChannel::kOutput : errors_or_result, "");
    if (const auto started = start(); !started) finish({.error = started.error().message});
  }

  Result<void> start() {
    const auto pods = live_or_recorded_pods(arguments_.state);
    if (!pods) return pods.error();
    const auto chosen = ContainerChoice::find(pods->pods, arguments_, arguments_.container);
    if (!chosen) return chosen.error();
    const bool is_attach = request_.path.ends_with("/attach");
    runtime::ExecRequest command{.container = chosen->name(), .terminal = !is_attach && request_.flag("tty")};
    for (auto [word, end] = request_.query.equal_range("command"); word != end; ++word)
      command.argv.push_back(word->second);
    auto streams = command.terminal ? open_terminal() : open_pipes();
    if (!streams) return streams.error();
    const auto& [in, out, err] = streams->theirs;
    const std::vector theirs{in.get(), out.get(), err.get()};
    const Path shim = arguments_.state.shim_socket(uid_of(chosen->pod));
    const auto done = [this](const runtime::ExecResult& result) { finish(result); };
    auto call = is_attach
                    ? runtime::ExecCall::attach(loop_, shim, {chosen->name(), request_.flag("stdin")}, theirs, done)
                    : runtime::ExecCall::start(loop_, shim, command, theirs, done);
    if (!call) return call.error();
    call_ = std::move(*call);

    if (request_.flag("stdin")) {
      // If the command stops reading, what is sent to it is dropped.
      input_.emplace(loop_, std::move(streams->input))
          .handle({.on_closed = [this](const Error&) { close_input(); },
                   .on_drained = [this] { input_ends_ ? close_input() : link_.pause_reading(false); }});
    }
    relay(outputs_[0], std::move(streams->output), ExecChannel::kOutput, request_.flag("stdout"));
    relay(outputs_[1], std::move(streams->errors), ExecChannel::kErrors, request_.flag("stderr"));
    return {};
  }

  struct Output {
    UniqueFd fd;
    ExecChannel channel = ExecChannel::kOutput;
    bool is_wanted = false;
    std::optional<FdWatch> watch;
    std::string held;  // The beginning of a character.
  };

  void relay(Output& output, UniqueFd fd, ExecChannel channel, bool is_wanted) {
    if (!fd) return;
    ::fcntl(fd.get(), F_SETFL, O_NONBLOCK);
    output.fd = std::move(fd);
    output.channel = channel;
    output.is_wanted = is_wanted;
    output.watch.emplace(loop_, output.fd.get(), POLLIN, [this, &output] { forward(output); });
  }

  std::size_t forward(Output& output) {
    if (!output.watch) return 0;
    std::array<char, 65536> buffer;
    const ssize_t count = ::read(output.fd.get(), buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EAGAIN)) output.watch.reset();
    if (count <= 0) return 0;
    if (!output.is_wanted) return count;
    std::string data = std::exchange(output.held, {}).append(buffer.data(), count);
    if (const std::size_t size = protocol_ == api::kChannelsV5 ? 0 : split_character_size(data); size > 0) {
      output.held = last_bytes(data, size);
      data.resize(data.size() - size);
      held_due_.set(monotonic_now() + kSplitCharacterWait);
    }
    if (data.empty()) return count;
    link_.send(output.channel, data);
    output.watch->set_events(0);
    return count;
  }

  void send_held() {
    for (Output& output : outputs_) {
      // If more has come, it is read as soon as the client has caught up.
      int waiting = 0;
      if (output.watch) ::ioctl(output.fd.get(), FIONREAD, &waiting);
      if (!output.held.empty() && waiting == 0) link_.send(output.channel, std::exchange(output.held, {}));
    }
  }

  void resume_outputs() {
    for (Output& output : outputs_) {
      if (output.watch) output.watch->set_events(POLLIN);
    }
  }

  void close_input() {
    input_.reset();
    link_.pause_reading(false);
  }

  void receive(std::string_view message) {
    const auto channel = static_cast<ExecChannel>(message.front());
    const std::string_view data = message.substr(1);
    if (channel == ExecChannel::kResize) {
      const json::value wanted = parse_json(data).value_or({});
      const auto side = [&](const char* name) {
        return static_cast<unsigned short>(JsonView{wanted}[name].integer().value_or(0));
      };
      const winsize size{side("Height"), side("Width"), 0, 0};
      ::ioctl(outputs_[0].fd.get(), TIOCSWINSZ, &size);
      if (call_) call_->note_resize({size.ws_row, size.ws_col});
    } else if (input_ && channel == ExecChannel::kInput) {
      input_->send(data);
      link_.pause_reading(input_->unsent_bytes() > api::kWriteHighWaterMark);
    } else if (input_ && channel == ExecChannel::kClose && protocol_ == api::kChannelsV5 && data.starts_with('\0')) {
      input_ends_ = true;
      if (input_->unsent_bytes() == 0) close_input();
    }
  }

  void finish(const runtime::ExecResult& result) {
    // Bounded, since a background process could write for ever.
    for (Output& output : outputs_) {
      const std::size_t most = std::max(::fcntl(output.fd.get(), F_GETPIPE_SZ), 1 << 20);
      for (std::size_t taken = 0, count = 1; count > 0 && taken < most; taken += count) count = forward(output);
      output.watch.reset();
    }
    send_held();
    close_input();
    const json::value status = status_for(result);
    if (protocol_ == api::kChannelsV5 || protocol_ == api::kChannelsV4) {
      link_.send(ExecChannel::kResult, to_text(status));
    } else if (result.exit_code != 0) {
      link_.send(ExecChannel::kResult, JsonView{status}["message"].text());
    }
    link_.close();
  }

  const Arguments& arguments_;
  const api::Request& request_;
  const std::string& protocol_;
  EventLoop loop_;
  Timer held_due_{loop_, [this] { send_held(); }};
  api::WebSocket link_{loop_,
                       UniqueFd{STDIN_FILENO},
                       "",
                       protocol_,
                       {[this] { open(); }, [this](std::string_view message) { receive(message); },
                        [this] { resume_outputs(); }, [this](const std::string&) { loop_.stop(); }}};
  std::unique_ptr<runtime::ExecCall> call_;
  std::optional<api::Connection> input_;
  bool input_ends_ = false;
  std::array<Output, 2> outputs_;
};

}  // namespace

void answer_exec(const AnsweredCall& call) { RemoteExec{call}.run(); }

}  // namespace podkeeper::cli
