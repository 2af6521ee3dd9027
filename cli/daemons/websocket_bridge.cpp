#include "base/base64.h"
#include "cli/daemons/answer_call.h"

namespace podkeeper::cli {

WebSocketBridge::WebSocketBridge(EventLoop& loop, const std::string& protocol, UniqueFd inner, Callback on_closed)
    : is_base64_{protocol == api::kBase64Logs},
      is_for_logs_{protocol != api::kTunnelledSpdy},
      inner_{loop, std::move(inner)},
      client_{loop,
              UniqueFd{STDIN_FILENO},
              "",
              protocol,
              {.on_open = [this] { open(); },
               .on_message =
                   [this](std::string_view data) {
                     if (is_for_logs_) return;
                     inner_.send(data);
                     client_.pause_reading(inner_.unsent_bytes() > api::kWriteHighWaterMark);
                   },
               .on_drained = [this] { inner_.pause_reading(false); },
               .on_closed =
                   [this, on_closed = std::move(on_closed)](const std::string&) {
                     inner_.end_output();
                     inner_.pause_reading(false);
                     on_closed();
                   }}} {}

void WebSocketBridge::open() {
  // As in Kubernetes, logs begin with an empty message.
  if (is_for_logs_) client_.send("");
  inner_.handle({.on_data =
                     [this](std::string_view data) {
                       client_.send(is_base64_ ? encode_base64(data) : std::string{data});
                       inner_.pause_reading(client_.unsent_bytes() > api::kWriteHighWaterMark);
                     },
                 .on_closed = [this](const Error&) { client_.close(); },
                 .on_drained = [this] { client_.pause_reading(false); },
                 .on_input_ended = [this] { client_.close(); }});
}

}  // namespace podkeeper::cli
