#include "runtime/images/image_proxy.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/text.h"

namespace podkeeper::runtime {
namespace {

// Each request and each reply is one packet of JSON. A blob comes through a pipe that is passed with the reply.
class ProxyClient {
 public:
  ProxyClient(const ImageImporter& importer, UniqueFd socket) : importer_{importer}, socket_{std::move(socket)} {}

  Result<void> download(const std::string& image, JsonView manifest) {
    const auto greeted = call("Initialize", {});
    const auto opened = greeted ? call("OpenImage", json::array(1, json::value("docker://" + image))) : greeted;
    if (!opened) return opened.error();
    std::vector<JsonView> blobs = manifest["layers"].items();
    blobs.push_back(manifest["config"]);
    for (const JsonView blob : blobs) {
      if (auto saved = save(JsonView{*opened}["value"], blob); !saved) return saved;
    }
    return {};
  }

 private:
  Result<void> save(JsonView image, JsonView blob) {
    const auto path = importer_.layout().blob(blob);
    const auto file = path ? open_file(*path, O_WRONLY | O_CREAT | O_TRUNC) : path.error();
    const auto reply =
        file ? call("GetBlob", {image.value(), blob["digest"].value(), blob["size"].value()}) : file.error();
    if (!reply) return reply.error();
    const UniqueFd pipe = std::move(passed_);
    // The pipe ends only after this request, which fails unless the blob had its size and its digest.
    if (auto sent = send("FinishPipe", json::array(1, JsonView{*reply}["pipeid"].value())); !sent) return sent;
    for (std::array<char, 65536> buffer; pipe;) {
      if (auto ready = await_input(pipe.get()); !ready) return ready;
      const ssize_t count = ::read(pipe.get(), buffer.data(), buffer.size());
      if (count < 0) return os_error("read", "a layer from skopeo");
      if (count == 0) break;
      if (auto written = write_all(file->get(), *path, {buffer.data(), static_cast<std::size_t>(count)}); !written)
        return written;
    }
    const auto finished = receive();
    return finished ? Result<void>{} : finished.error();
  }

  Result<json::value> call(std::string_view method, json::array arguments) {
    const auto sent = send(method, std::move(arguments));
    return sent ? receive() : sent.error();
  }

  Result<void> send(std::string_view method, json::array arguments) const {
    const std::string request = to_text({{"method", method}, {"args", std::move(arguments)}});
    if (::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) return os_error("write to", "skopeo");
    return {};
  }

  Result<json::value> receive() {
    if (const auto ready = await_input(socket_.get()); !ready) return ready.error();
    std::string text(32768, '\0');
    iovec piece{text.data(), text.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr header{.msg_iov = &piece, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const ssize_t count = ::recvmsg(socket_.get(), &header, MSG_CMSG_CLOEXEC);
    if (count <= 0) return Error{"skopeo has ended without an answer"};
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
      int pipe = -1;
      std::memcpy(&pipe, CMSG_DATA(rights), sizeof pipe);
      passed_.reset(pipe);
    }
    auto reply = parse_json(text.substr(0, count));
    if (reply && !JsonView{*reply}["success"].is_true()) return Error{printable(JsonView{*reply}["error"].text())};
    return reply;
  }

  Result<void> await_input(int fd) const {
    constexpr int kPeriodMillis = 250;
    for (const Instant since = monotonic_now(); monotonic_now() - since < kLongestStall;) {
      if (auto allowed = importer_.check_may_continue(); !allowed) return allowed;
      if (pollfd entry{fd, POLLIN, 0}; ::poll(&entry, 1, kPeriodMillis) == 1) return {};
    }
    return Error{"nothing has arrived for " + format_duration(kLongestStall)};
  }

  const ImageImporter& importer_;
  UniqueFd socket_;
  UniqueFd passed_;
};

}  // namespace

Result<void> download_by_proxy(const ImageImporter& importer, const std::string& image, const json::value& manifest,
                               const std::vector<std::string>& flags, const std::string& input) {
  if (auto cleared = importer.clear(); !cleared) return cleared;
  const Path manifest_file = importer.layout().downloaded_manifest();
  if (auto written = write_durably(manifest_file, to_text(manifest)); !written) return written;
  const auto input_file = memory_file(input);
  if (!input_file) return input_file.error();
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return os_error("create", "a socket");
  ProxyClient client{importer, UniqueFd{ends[0]}};
  UniqueFd theirs{ends[1]};
  SpawnOptions options{.argv = {"skopeo", "experimental-image-proxy", "--sockfd", "3"},
                       .environment = registry_variables(),
                       .descriptors = {input_file->get(), -1, -1, theirs.get()},
                       .contained = true};
  options.argv.insert(options.argv.end(), flags.begin(), flags.end());
  options.environment.push_back(std::string{"PATH="} + kSystemPath);
  const auto pid = spawn(options);
  if (!pid) return pid.error();
  theirs.reset();
  auto downloaded = client.download(image, manifest);
  ::kill(-*pid, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(*pid, nullptr, 0));
  return downloaded;
}

}  // namespace podkeeper::runtime
