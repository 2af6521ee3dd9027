#include "runtime/images/pull.h"

#include "base/base64.h"
#include "runtime/images/digest.h"
#include "runtime/images/image_proxy.h"
#include "runtime/images/index.h"
#include "runtime/images/registry_head.h"

namespace podkeeper::runtime {
namespace {

// One attempt at a pull, with one login.
class Puller {
 public:
  Puller(const std::string& login, const ImageReference& reference, bool is_insecure, const ImageStore& store,
         const ImageImporter& importer)
      : login_{login}, reference_{reference}, is_insecure_{is_insecure}, store_{store}, importer_{importer} {
    if (login.empty()) return;
    json::object file;
    object_at(object_at(file, "auths"), reference.registry)["auth"] = encode_base64(login);
    input_ = to_text(file);
  }

  // Returns the name by digest.
  Result<std::string> pull() const {
    const auto here = store_.find(reference_.text());
    if (!here) return here.error();
    // With no copy here there will be a download anyway.
    const auto asked = *here ? ask_for_digest(importer_, reference_, login_, is_insecure_) : std::string{};
    if (!asked) return asked.error();
    if (const auto known = store_.find(name_of(*asked)); known && *known) return give_names((*known)->id, *asked);

    // A container may be waiting to restart from the copy, if the registry is silent.
    const auto manifest = read_manifest(reference_.version, *here ? "20s" : "1m");
    if (!manifest) return manifest.error();
    const std::string digest = digest_of(*manifest);
    const auto known = store_.find(name_of(digest));
    if (!known) return known.error();
    const auto id = *known ? Result<std::string>{(*known).value().id} : download_image(digest, *manifest);
    return id ? give_names(*id, digest) : id;
  }

 private:
  std::string name_of(const std::string& digest) const { return reference_.repository() + "@" + digest; }

  Result<std::string> give_names(const std::string& id, const std::string& digest) const {
    if (const auto named = store_.give_names(id, {name_of(digest), reference_.text()}); !named) return named.error();
    return name_of(digest);
  }

  // `command` with the flags that reach the registry. A password is on no command line and no disk. Without one, skopeo
  // looks for the host's own.
  std::vector<std::string> with_access(std::vector<std::string> command,
                                       const char* no_tls = "--tls-verify=false") const {
    if (!input_.empty()) command.insert(command.end(), {"--authfile", "/dev/stdin"});
    if (is_insecure_) command.emplace_back(no_tls);
    return command;
  }

  // `version` is ":tag" or "@digest".
  Result<std::string> read_manifest(const std::string& version, const char* timeout = "1m") const {
    const std::string image = "docker://" + reference_.repository() + version;
    auto manifest =
        importer_.run({with_access({"skopeo", "--command-timeout", timeout, "inspect", "--raw", image}), input_});
    if (manifest && version.starts_with('@') && version != "@" + digest_of(*manifest))
      return Error{"the registry has sent a manifest whose digest is " + digest_of(*manifest)};
    return manifest;
  }

  // By digest, since the tag may move meanwhile. Returns the image's id.
  Result<std::string> download_image(std::string digest, const std::string& manifest) const {
    const ReadManifest read = [this](const std::string& wanted) {
      const auto text = read_manifest("@" + wanted);
      return text ? parse_json(*text) : text.error();
    };
    if (const json::value top = parse_json(manifest).value_or({}); JsonView{top}["manifests"]) {
      const auto chosen = choose_from_index(top, read);
      if (!chosen) return chosen.error();
      digest = JsonView{*chosen}["digest"].string();
    }
    auto downloaded =
        importer_.download(with_access({"docker://" + name_of(digest)}, "--src-tls-verify=false"), input_);
    // skopeo finds this error only after the image has passed the host's signature policy.
    if (!downloaded && downloaded.error().message.find("unsupported docker v2s2 media type") != std::string::npos) {
      const auto refused = read(digest);
      downloaded =
          refused ? download_by_proxy(importer_, name_of(digest), *refused, with_access({}), input_) : refused.error();
    }
    return downloaded ? importer_.take() : downloaded.error();
  }

  const std::string& login_;
  const ImageReference& reference_;
  bool is_insecure_;
  const ImageStore& store_;
  const ImageImporter& importer_;
  std::string input_;  // For skopeo: the login, as an auth file.
};

Error with_advice(Error error, const ImageReference& reference) {
  const auto mentions = [&](const char* text) { return error.message.find(text) != std::string::npos; };
  if (mentions("HTTP response to HTTPS client") || mentions("x509: "))
    error.message += "; to do without TLS, add " + reference.registry + " to the setting insecureRegistries";
  return error;
}

}  // namespace

Result<Image> pull_image(const ImageStore& store, const PullRequest& request, const PullObserver& observer) {
  const auto reference = ImageReference::parse(request.name);
  const auto importer = reference ? ImageImporter::begin(store, observer, request.bytes_to_spare) : reference.error();
  if (!importer) return importer.error();
  std::optional<Error> first_failure;
  for (const std::string& login : request.logins.empty() ? std::vector<std::string>(1) : request.logins) {
    const auto pinned = Puller{login, *reference, request.is_insecure, store, *importer}.pull();
    const auto found = pinned ? store.find(*pinned) : pinned.error();
    if (found && *found) return (*found).value();
    const Error failure = found ? Error{"it was removed at once"} : found.error();
    // The refusal of one login must not hide what went wrong with another.
    if (!first_failure || first_failure->message.find("unauthorized") != std::string::npos) first_failure = failure;
    if (observer.is_cancelled()) break;
  }
  return with_advice(first_failure.value(), *reference);
}

}  // namespace podkeeper::runtime
