#include "runtime/images/registry_head.h"

#include <fmt/core.h>

#include "base/base64.h"
#include "base/os/host.h"
#include "base/text.h"

namespace podkeeper::runtime {
namespace {

constexpr std::string_view kDockerHub = "docker.io";
constexpr const char* kManifestTypes =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

std::vector<Path> files_in(const Path& folder, std::string_view extension) {
  std::vector<Path> files;
  for (const std::string& name : list_directory(folder).value_or({})) {
    if (name.ends_with(extension)) files.push_back(folder / name);
  }
  return files;
}

// Whether registries.conf has a table for it, which may block it or send its pulls to a mirror.
bool has_own_rules(const std::string& registry) {
  std::vector<Path> files;
  for (const Path& folder : {Path{"/etc/containers"}, Path{environment_variable("HOME") + "/.config/containers"}}) {
    files.push_back(folder / "registries.conf");
    std::ranges::move(files_in(folder / "registries.conf.d", ".conf"), std::back_inserter(files));
  }
  for (const Path& file : files) {
    const std::string text = read_file(file).value_or("");
    for (const std::string_view line : split(text, '\n')) {
      const std::string_view key = trim(line.substr(0, line.find('=')));
      if (key != "prefix" && key != "location" && key != "registries") continue;
      if (line.find(registry) != std::string::npos || line.find('*') != std::string::npos) return true;
    }
  }
  return false;
}

// What `skopeo login` or `docker login` has stored, in base64; or nothing.
std::string login_of_host(const std::string& registry) {
  const std::string home = environment_variable("HOME");
  for (const std::string& file :
       {environment_variable("REGISTRY_AUTH_FILE"), environment_variable("XDG_RUNTIME_DIR") + "/containers/auth.json",
        std::string{"/run/containers/0/auth.json"}, home + "/.config/containers/auth.json",
        home + "/.docker/config.json"}) {
    const json::value document = read_image_document(file).value_or({});
    const JsonView logins = JsonView{document}["auths"];
    if (const JsonView login = logins[registry]["auth"]) return login.string();
    if (const JsonView login = logins["https://index.docker.io/v1/"]["auth"]; login && registry == kDockerHub)
      return login.string();
  }
  return "";
}

// One line of curl's configuration, which it reads from its input so that no password is on its command line.
std::string curl_option(std::string_view name, std::string_view value) {
  std::string line = fmt::format("{} = \"", name);
  for (const char letter : value) {
    if (letter == '"' || letter == '\\') line += '\\';
    if (static_cast<unsigned char>(letter) >= ' ') line += letter;
  }
  return line + "\"\n";
}

// Of a challenge such as `Bearer realm="…",service="…"`.
std::string challenge_part(const std::string& challenge, const std::string& name) {
  const std::size_t start = challenge.find(name + "=\"");
  if (start == std::string::npos) return "";
  const std::string rest = challenge.substr(start + name.size() + 2);
  return rest.substr(0, rest.find('"'));
}

struct HeadReply {
  std::int64_t status = 0;                    // 0 if there was none.
  std::map<std::string, std::string> fields;  // By their names in lower case.
};

class RegistryClient {
 public:
  RegistryClient(const ImageImporter& importer, const ImageReference& reference, bool is_insecure)
      : importer_{importer}, reference_{reference} {
    options_ =
        "silent\ngloboff\nlocation\nmax-time = 5\n" + curl_option("proto", is_insecure ? "=http,https" : "=https");
    if (is_insecure) options_ += "insecure\n";
    // Go, and so skopeo, uses no proxy for these.
    if (reference.registry.starts_with("127.") || split(reference.registry, ':').front() == "localhost")
      options_ += curl_option("noproxy", "*");
    for (const char* folder : {"/etc/docker/certs.d", "/etc/containers/certs.d"}) {
      for (const Path& file : files_in(Path{folder} / reference.registry, ".crt"))
        options_ += curl_option("cacert", file.native());
    }
  }

  HeadReply head(std::string_view scheme, const std::string& authorization = "") const {
    const std::string host = reference_.registry == kDockerHub ? "registry-1.docker.io" : reference_.registry;
    const std::string url =
        fmt::format("{}://{}/v2/{}/manifests/{}", scheme, host, reference_.path, reference_.version.substr(1));
    const std::string text =
        curl(url, authorization, "head\n" + curl_option("header", fmt::format("Accept: {}", kManifestTypes)));
    HeadReply reply;
    for (const std::string_view line : split(text, '\n')) {
      // A proxy's reply and any redirects come before the one that counts.
      if (const auto parts = words(line); line.starts_with("HTTP/") && parts.size() > 1) {
        reply = {parse_integer(parts[1]).value_or(0)};
      } else if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
        reply.fields.emplace(lower_case(line.substr(0, colon)), trim(line.substr(colon + 1)));
      }
    }
    return reply;
  }

  // The Authorization field that meets a challenge. `login` is in base64.
  std::string answer(const std::string& challenge, const std::string& login) const {
    std::string basic = login.empty() ? "" : "Basic " + login;
    if (!lower_case(challenge).starts_with("bearer")) return basic;
    const std::string query = "get\n" +
                              curl_option("data-urlencode", "service=" + challenge_part(challenge, "service")) +
                              curl_option("data-urlencode", "scope=repository:" + reference_.path + ":pull");
    const json::value reply = parse_json(curl(challenge_part(challenge, "realm"), basic, query)).value_or({});
    return "Bearer " + JsonView{reply}[JsonView{reply}["token"] ? "token" : "access_token"].string();
  }

 private:
  // Empty after a failure.
  std::string curl(const std::string& url, const std::string& authorization, const std::string& more) const {
    std::string input = options_ + curl_option("url", url) + more;
    if (!authorization.empty()) input += curl_option("header", "Authorization: " + authorization);
    return importer_.run({.argv = {"curl", "--disable", "--config", "-"}, .input = std::move(input)}).value_or("");
  }

  const ImageImporter& importer_;
  const ImageReference& reference_;
  std::string options_;
};

}  // namespace

Result<std::string> ask_for_digest(const ImageImporter& importer, const ImageReference& reference,
                                   const std::string& login, bool is_insecure) {
  if (has_own_rules(reference.registry)) return std::string{};
  const RegistryClient client{importer, reference, is_insecure};
  std::string_view scheme = "https";
  HeadReply reply = client.head(scheme);
  if (reply.status == 0 && is_insecure) {
    scheme = "http";
    reply = client.head(scheme);
  }
  if (reply.status == 401) {
    const std::string encoded = login.empty() ? login_of_host(reference.registry) : encode_base64(login);
    reply = client.head(scheme, client.answer(reply.fields["www-authenticate"], encoded));
  }
  if (reply.status == 429) return Error{reference.registry + " has answered 429 Too Many Requests"};
  const std::string& digest = reply.fields["docker-content-digest"];
  const bool is_answer = reply.status == 200 && !digits_of_digest(digest).empty() &&
                         (!reference.is_pinned() || reference.version == "@" + digest);
  return is_answer ? digest : std::string{};
}

}  // namespace podkeeper::runtime
