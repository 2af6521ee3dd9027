#include "runtime/images/pull.h"

#include <array>

#include <fmt/format.h>
#include <openssl/sha.h>

#include "base/base64.h"
#include "base/json.h"
#include "runtime/images/reference.h"

namespace podkeeper::runtime {
namespace {

std::string digest_of(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  ::SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash.data());
  return fmt::format("sha256:{:02x}", fmt::join(hash, ""));
}

// A password is on no command line and no disk. Without one, skopeo looks for the host's own.
struct Access {
  std::vector<std::string> flags;
  std::string input;

  Access(const ImageReference& reference, const std::string& login) {
    if (login.empty()) return;
    flags = {"--authfile", "/dev/stdin"};
    json::object file;
    object_at(object_at(file, "auths"), reference.registry)["auth"] = encode_base64(login);
    input = to_text(file);
  }
};

// Returns the name by digest.
Result<std::string> pull_as(const std::string& login, const ImageReference& reference, bool is_insecure,
                            const ImageStore& store, const Intake& intake) {
  const Access access{reference, login};
  Tool inspect{.argv = {"skopeo", "--command-timeout", "1m", "inspect", "--raw", "docker://" + reference.text()},
               .input = access.input};
  inspect.argv.insert(inspect.argv.end(), access.flags.begin(), access.flags.end());
  if (is_insecure) inspect.argv.emplace_back("--tls-verify=false");
  const auto manifest = intake.run(std::move(inspect));
  if (!manifest) return manifest.error();
  const std::string digest = digest_of(*manifest);
  if (reference.is_pinned() && reference.version != "@" + digest)
    return Error{"the registry has sent a manifest whose digest is " + digest};

  // By digest, since the tag may move meanwhile.
  const std::string pinned = reference.repository() + "@" + digest;
  const auto known = store.find(pinned);
  if (!known) return known.error();
  std::vector<std::string> source = access.flags;
  source.push_back("docker://" + pinned);
  if (is_insecure) source.emplace_back("--src-tls-verify=false");
  const auto id = *known ? Result<std::string>{(*known).value().id} : intake.take(source, access.input);
  if (!id) return id.error();
  if (const auto named = store.give_names(*id, {pinned, reference.text()}); !named) return named.error();
  return pinned;
}

Error with_advice(Error error, const ImageReference& reference) {
  const auto mentions = [&](const char* text) { return error.message.find(text) != std::string::npos; };
  if (mentions("HTTP response to HTTPS client") || mentions("x509: "))
    error.message += "; to do without TLS, add " + reference.registry + " to the setting insecureRegistries";
  return error;
}

}  // namespace

Result<Image> pull_image(const ImageStore& store, const PullRequest& request, const Onlooker& onlooker) {
  const auto reference = ImageReference::parse(request.name);
  const auto intake = reference ? Intake::begin(store, onlooker, request.bytes_to_spare) : reference.error();
  if (!intake) return intake.error();
  std::optional<Error> first_failure;
  for (const std::string& login : request.logins.empty() ? std::vector<std::string>(1) : request.logins) {
    const auto pinned = pull_as(login, *reference, request.is_insecure, store, *intake);
    const auto found = pinned ? store.find(*pinned) : pinned.error();
    if (found && *found) return (*found).value();
    const Error failure = found ? Error{"it was removed at once"} : found.error();
    // The refusal of one login must not hide what went wrong with another.
    if (!first_failure || first_failure->message.find("unauthorized") != std::string::npos) first_failure = failure;
    if (onlooker.has_given_up()) break;
  }
  return with_advice(first_failure.value(), *reference);
}

}  // namespace podkeeper::runtime
