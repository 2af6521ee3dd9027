#include "agent/runners/image_runner.h"

#include "agent/requests/seccomp.h"
#include "base/json_fields.h"
#include "runtime/images/image_importer.h"
#include "runtime/images/reference.h"
#include "runtime/process/child_process.h"

namespace podkeeper::agent {
namespace {

struct Finding {
  std::optional<runtime::Image> image;
  std::string seccomp_profile;
};

Result<Finding> look_up(const runtime::ImageStore& store, const ImageQuery& query) {
  auto image = find_stored_image(store, query);
  if (!image) return image.error();
  return Finding{std::move(*image), query.wants_seccomp ? read_file(kSeccompProfile).value_or("") : ""};
}

}  // namespace

Result<std::optional<runtime::Image>> find_stored_image(const runtime::ImageStore& store, const ImageQuery& query) {
  auto image = store.find(query.pull.name);
  if (!image) return image.error();
  const bool will_pull = query.policy == PullPolicy::kAlways || (query.policy != PullPolicy::kNever && !*image);
  std::vector<std::string> tools{"crun"};
  if (will_pull) tools.insert(tools.end(), {"skopeo", "umoci"});
  if (const auto present = runtime::require_image_tools(tools); !present) return present.error();
  if (!will_pull && !*image) {
    return Error{"The image " + quote(runtime::familiar_name(query.pull.name)) +
                 " is not here, and its imagePullPolicy is Never; see `podkeeper image --help`"};
  }
  return image;
}

void ImageRunner::fetch(const std::string& uid, const ImageRequest& image_request) {
  const auto find = std::bind_front(look_up, runtime::ImageStore{node_.facts().state.images()}, image_request.query);
  worker_.run(find, [this, uid, image_request](const Result<Finding>& found) {
    if (!found) return answer({uid, image_request}, found.error());
    Requester requester{uid, image_request, found->seccomp_profile, found->image.has_value()};
    if (found->image && image_request.query.policy != PullPolicy::kAlways) return answer(requester, *found->image);
    if (node_.images().is_awaited(uid, image_request)) pull(std::move(requester));
  });
}

void ImageRunner::pull(Requester requester) {
  const runtime::PullRequest& request = requester.image_request.query.pull;
  node_.images().pull_begun(requester.uid, requester.image_request, Moment::now());
  on_change_();
  const auto shared = pulls_.contains(request) ? pulls_.at(request) : start(request);
  if (!shared) return fall_back(requester, shared.error());
  pulls_[request] = *shared;
  (*shared)->requesters.push_back(std::move(requester));
}

Result<std::shared_ptr<ImageRunner::Pull>> ImageRunner::start(const runtime::PullRequest& request) {
  const auto input = runtime::memory_file(to_text(to_json(request)));
  auto output = input ? runtime::memory_file() : input.error();
  if (!output) return output.error();
  const auto pull = std::make_shared<Pull>(Pull{.output = std::move(*output)});
  // By this name it is found even after an upgrade, and is of our own version.
  const runtime::SpawnOptions options{
      .argv = {"/proc/self/exe", "pull-for-agent", "--state-dir", node_.facts().state.root},
      .environment = runtime::registry_variables(),
      .descriptors = {input->get(), pull->output.get(), -1},
      .contained = true};
  const auto child = runtime::start_child(loop_, options, [this, request, pull] { finish(request, *pull); });
  if (!child) return child.error();
  pull->child = *child;
  return pull;
}

void ImageRunner::finish(const runtime::PullRequest& request, const Pull& ended) {
  if (ended.requesters.empty()) return;
  pulls_.erase(request);
  auto outcome = from_json<PullOutcome>(parse_json(runtime::read_from_start(ended.output).value_or("")).value_or({}));
  if (outcome.error.empty()) outcome.error = "the process that pulled it was killed";
  for (const Requester& requester : ended.requesters)
    outcome.image ? answer(requester, *outcome.image) : fall_back(requester, Error{outcome.error});
}

void ImageRunner::fall_back(const Requester& requester, const Error& failure) {
  worker_.run(
      [store = runtime::ImageStore{node_.facts().state.images()},
       name = node_.images().image_that_ran(requester.uid, requester.image_request)] {
        return name.empty() ? std::nullopt : store.find(name).value_or(std::nullopt);
      },
      [this, requester, failure](const std::optional<runtime::Image>& copy) {
        if (copy) return answer(requester, *copy, failure.message);
        const char* advice =
            requester.has_a_copy ? "; imagePullPolicy: IfNotPresent would use the copy that is here" : "";
        answer(requester, Error{failure.message + advice});
      });
}

void ImageRunner::answer(const Requester& requester, const Result<runtime::Image>& image,
                         const std::string& pull_failure) {
  auto answer = image ? Result{ImageAnswer{*image, requester.seccomp_profile, pull_failure}} : image.error();
  node_.images().fetched(requester.uid, requester.image_request, std::move(answer), Moment::now());
  on_change_();
}

void ImageRunner::follow() {
  std::erase_if(pulls_, [this](const auto& entry) {
    Pull& pull = *entry.second;
    std::erase_if(pull.requesters, [this](const Requester& requester) {
      return !node_.images().is_awaited(requester.uid, requester.image_request);
    });
    if (pull.requesters.empty()) ::kill(pull.child, SIGTERM);
    return pull.requesters.empty();
  });
}

}  // namespace podkeeper::agent
