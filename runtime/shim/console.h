#pragma once

#include <poll.h>

#include <array>
#include <list>

#include "base/os/message_socket.h"
#include "runtime/logs/log_writer.h"

namespace podkeeper::runtime {

// A container's standard input or terminal, and the clients that are attached to the container. Nothing here waits.
//
// A client that reads slowly slows the container's output down, so that it loses none. One that reads nothing for 5 s
// is detached. While the container is being stopped no client slows it, and one that falls 1 MiB behind is detached.
class Console {
 public:
  explicit Console(ConsoleOptions options) : options_{options} {}

  // Returns the end for the container.
  Result<UniqueFd> open_input();
  void set_terminal(UniqueFd master);

  void add_client(MessageSocket socket, bool wants_input);
  void show(Stream stream, std::string_view output);
  // Whether the container's output is to be left unread for now.
  bool holds_output() const;
  void advance(bool is_stopping);
  std::optional<Instant> deadline() const;
  void add_poll_entries(std::vector<pollfd>& entries) const;
  // Gives each client the rest of the output, and tells it that the container has ended.
  void release_clients();

 private:
  struct Client {
    struct Output {
      UniqueFd pipe;
      std::string unsent;
    };

    std::size_t unsent_bytes() const { return outputs[0].unsent.size() + outputs[1].unsent.size(); }
    void flush();
    void release();
    void fail(const std::string& why);

    MessageSocket socket;
    UniqueFd input;
    std::array<Output, 2> outputs;
    Instant last_kept_up;
  };

  bool serve(Client& client);
  bool read_input(Client& client);
  void write_input();
  bool ends_with_first_client() const { return options_.input_once && !options_.has_terminal; }

  ConsoleOptions options_;
  UniqueFd input_;  // A pipe, or the terminal's master.
  UniqueFd slave_;  // Held, so that the terminal stays up while the container has closed it.
  std::string typed_;
  bool is_input_ending_ = false;
  bool is_stopping_ = false;
  std::list<Client> clients_;
};

}  // namespace podkeeper::runtime
