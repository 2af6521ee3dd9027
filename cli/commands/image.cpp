// `image`. Its commands use the image store directly, and need no agent.
#include <csignal>
#include <tuple>

#include "agent/runners/image_runner.h"
#include "base/json_fields.h"
#include "cli/clients/agent_client.h"
#include "cli/commands/get_objects.h"
#include "cli/output/terminal.h"
#include "runtime/images/archive.h"
#include "runtime/images/pull.h"
#include "runtime/images/reference.h"

namespace podkeeper::cli {
namespace {

using runtime::ImageStore;
using runtime::StoredImage;

constexpr std::size_t kShortId = 12;

volatile std::sig_atomic_t interrupted = 0;

// Catches signals, so that an interrupted pull can clean up.
runtime::PullObserver interruptible() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = 1; };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) ::sigaction(signal, &action, nullptr);
  return {.is_cancelled = [] { return interrupted != 0; }};
}

runtime::PullObserver with_progress() {
  runtime::PullObserver user = interruptible();
  user.shows_progress = output_is_terminal();
  user.report_step = [](const std::string& step) {
    print(printable(step) + "\n");
    flush_output();
  };
  return user;
}

// A stopped agent checks the images when it starts.
void notify_agent(const Arguments& arguments) { std::ignore = AgentClient::send(arguments.state, Verb::kRetryImages); }

bool is_tag(const std::string& name) { return name.find('@') == std::string::npos; }

// Its tags, or else its names by digest.
std::vector<std::string> usual_names(const StoredImage& image) {
  std::vector<std::string> names = image.names;
  if (std::ranges::any_of(names, is_tag)) std::erase_if(names, std::not_fn(is_tag));
  return names;
}

json::value document_of(const StoredImage& image) {
  return {{"id", "sha256:" + image.id},
          {"names", to_json(image.names)},
          {"sizeBytes", image.bytes},
          {"lastUsed", format_rfc3339(image.last_used)},
          {"running", image.is_running}};
}

// Maps an image's full name to a pod that may restart from it. Between runs, a pod holds no lock on its image.
using Users = std::map<std::string, std::string>;

Users users_of_images(const StateDir& state) {
  Users users;
  const agent::Reply reply = AgentClient::ask(state, Verb::kPods).value_or({});
  for (const PodListing& pod : reply.pods) {
    if (pod.gone || manifests::is_final_phase(JsonView{pod.document}["status"]["phase"].text())) continue;
    for (const JsonView container : manifests::containers_of(pod.document)) {
      const auto image = runtime::ImageReference::parse(container["image"].text());
      if (image && !manifests::container_status(pod.document, container["name"].text())["imageID"].text().empty())
        users.emplace(image->text(), pod.name);
    }
  }
  return users;
}

Result<void> remove_one(const ImageStore& store, const std::string& word, const Users& users) {
  const auto images = store.list();
  if (!images) return images.error();
  const auto reference = runtime::ImageReference::parse(word);
  const std::string name = reference ? reference->text() : "";
  auto found =
      std::ranges::find_if(*images, [&](const auto& image) { return std::ranges::count(image.names, name) > 0; });
  if (found != images->end()) {
    const bool stays = std::ranges::count_if(found->names, is_tag) > (is_tag(name) ? 1 : 0);
    for (const std::string& lost : stays ? std::vector{name} : found->names) {
      if (users.contains(lost))
        return Error{"the pod " + printable(users.at(lost)) + " needs it for its next start; remove the pod first"};
    }
    if (stays) return store.drop_name(name);
  }
  const std::string digits = word.starts_with("sha256:") ? word.substr(word.find(':') + 1) : word;
  if (found == images->end() && digits.size() >= kShortId)
    found = std::ranges::find_if(*images, [&](const auto& image) { return image.id.starts_with(digits); });
  if (found == images->end()) return Error{"there is no such image here; see `podkeeper image list`"};
  return store.remove(found->id);
}

}  // namespace

Outcome pull_images(const Arguments& arguments) {
  const agent::SettingsFile file = agent::read_settings(arguments.config);
  for (const manifests::Diagnostic& diagnostic : file.diagnostics) {
    if (diagnostic.severity == manifests::Severity::kError) return Error{diagnostic.format(arguments.config)};
  }
  const runtime::PullObserver user = with_progress();
  for (const std::string& name : arguments.operands) {
    const auto reference = runtime::ImageReference::parse(name);
    if (!reference) return reference.error();
    const bool is_insecure = file.settings.insecure_registries.contains(reference->registry);
    const auto image = pull_image(ImageStore{arguments.state.images()}, {name, {}, is_insecure}, user);
    if (!image) return Error{"cannot pull " + quote(name) + ": " + printable(image.error().message)};
    user.report_step("Pulled " + name + " (" + image->digest.substr(image->digest.find('@') + 1) + ")");
    notify_agent(arguments);
  }
  return 0;
}

Outcome import_images(const Arguments& arguments) {
  if (!arguments.image_name.empty() && arguments.operands.size() > 1) return Error{"--name is for one file"};
  for (const std::string& file : arguments.operands) {
    const auto imported =
        runtime::import_images(ImageStore{arguments.state.images()}, file, arguments.image_name, with_progress());
    notify_agent(arguments);
    if (!imported) return Error{"cannot import " + printable(file + ": " + imported.error().message)};
  }
  return 0;
}

Outcome list_images(const Arguments& arguments) {
  const auto images = ImageStore{arguments.state.images()}.list();
  if (!images) return images.error();
  if (!arguments.output.empty()) {
    json::array items;
    for (const StoredImage& image : *images) items.push_back(document_of(image));
    print_document({{"images", std::move(items)}}, arguments);
    return 0;
  }
  std::multimap<std::string, const StoredImage*> rows;
  for (const StoredImage& image : *images) {
    for (const std::string& name : usual_names(image)) rows.emplace(runtime::familiar_name(name), &image);
    if (image.names.empty()) rows.emplace("<none>", &image);
  }
  Table table;
  table.add({{"NAME", Colour::kBold}, {"ID", Colour::kBold}, {"SIZE", Colour::kBold}, {"USED", Colour::kBold}});
  for (const auto& [name, image] : rows) {
    table.add({name, image->id.substr(0, kShortId), format_bytes(image->bytes),
               image->is_running ? "now" : format_age(wall_now() - image->last_used) + " ago"});
  }
  rows.empty() ? print_error("No images found.\n") : print(table.take());
  return 0;
}

Outcome remove_images(const Arguments& arguments) {
  const Users users = users_of_images(arguments.state);
  int status = 0;
  for (const std::string& word : arguments.operands) {
    const auto removed = remove_one(ImageStore{arguments.state.images()}, word, users);
    removed ? print("Removed " + printable(word) + "\n")
            : print_failure("cannot remove " + quote(word) + ": " + removed.error().message);
    if (!removed) status = 1;
  }
  return status;
}

Outcome pull_for_agent(const Arguments& arguments) {
  const auto request = parse_json(read_all(STDIN_FILENO, "the request").value_or(""));
  if (!request) return Error{"only the agent runs this command"};
  const auto image =
      pull_image(ImageStore{arguments.state.images()}, from_json<runtime::PullRequest>(*request), interruptible());
  print(to_text(to_json(image ? agent::PullOutcome{*image} : agent::PullOutcome{.error = image.error().message})));
  return 0;
}

}  // namespace podkeeper::cli
