#include "agent/lifecycle/pod_images.h"

#include <fmt/core.h>

#include "agent/lifecycle/pod_history.h"
#include "agent/requests/image_requests.h"
#include "runtime/images/reference.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kLongestBackOff = 300s;

std::string shown(const ImageFetch& fetch) {
  return fmt::format("\"{}\"", runtime::familiar_name(fetch.query.pull.name));
}

WaitReason explain_failure(const ImageFetch& fetch, const Error& error) {
  if (error.is(ErrorKind::kMissingTool)) {
    return {"ErrImagePull", fmt::format("{}, or serve {} by a program of this machine with the setting hostImages",
                                        error.message, shown(fetch))};
  }
  if (fetch.query.policy == PullPolicy::kNever) return {"ErrImageNeverPull", error.message};
  const std::string& secrets_error = fetch.query.secrets_error;
  return {fetch.failures > 1 ? "ImagePullBackOff" : "ErrImagePull",
          fmt::format("Failed to pull image {}: {}{}{}", shown(fetch), error.message,
                      secrets_error.empty() ? "" : "; of its imagePullSecrets, ", secrets_error)};
}

}  // namespace

void replace_old_images(Pod& pod, const NodeFacts& node, Moment now) {
  if (pod.awaits_shim() || pod.stop() || pod.is_retired()) return;
  for (std::size_t index = 0; index < pod.container_count(); ++index) {
    const ContainerState& container = pod.container(index);
    if (!container.old_image) continue;
    if (!pod.is_alive(index) && container.will_start()) pod.take_new_image(index, node.settings.host_images);
    const ContainerSpec& spec = pod.spec.containers[index];
    std::optional<StopOrder>& stop = pod.live.containers[index].stop;
    // The change must be on the disk first, or a later agent would take the stop for the container's end.
    if (!container.running() || spec.role == Role::kInit || stop || !pod.is_saved()) continue;
    stop = {.began = now.monotonic, .cause = StopCause::kRemoved};
    pod.inform(now, "Killing", "Container " + spec.name + " definition changed, will be restarted");
  }
}

ImageFetch& fetch_for(const Pod& pod, std::size_t index, const PodInputs& inputs, ImageFetches& fetches) {
  ImageQuery query = ImageQuery::of(pod.document(), pod.container_document(index), inputs.config, inputs.node);
  ImageFetch& fetch = fetches[pod.spec.containers[index].name];
  if (fetch.query != query) fetch = {.query = std::move(query)};
  return fetch;
}

void note_image_used(Pod& pod, std::size_t index) {
  const auto fetch = pod.live.fetches.find(pod.spec.containers[index].name);
  if (fetch == pod.live.fetches.end()) return;
  const runtime::Image& image = fetch->second.answer.value().image;
  pod.set_image_for_start(index, {image.id, image.digest, stop_signal_of(pod, index, image).value_or("")});
}

void recheck_image(ImageFetches& fetches, const std::string& container, Instant now) {
  const auto fetch = fetches.find(container);
  if (fetch != fetches.end() && fetch->second.answer && !std::exchange(fetch->second.needs_recheck, true))
    fetch->second.retry_at = now + back_off(++fetch->second.failures, kLongestBackOff);
}

void request_images(Pod& pod, Instant now, Actions& actions, PodOutcome& outcome) {
  for (const bool is_for_edit : {false, true}) {
    ImageFetches& fetches = is_for_edit ? pod.live.edit_fetches : pod.live.fetches;
    if (fetches.empty()) continue;
    if (pod.is_retired() || (!is_for_edit && (pod.stop() || pod.finished()))) fetches.clear();
    for (auto& [container, fetch] : fetches) {
      if (pod.stops_for(StopCause::kShutdown)) fetch = {fetch.query};
      if (pod.stops_for(StopCause::kShutdown) || (fetch.answer && !fetch.needs_recheck) || fetch.is_under_way) continue;
      if (fetch.retry_at > now) {
        keep_earliest(outcome.wake, fetch.retry_at);
        continue;
      }
      fetch = {
          .query = fetch.query, .is_under_way = true, .wait_reason = fetch.wait_reason, .failures = fetch.failures};
      actions.push_back({pod.uid(), FetchImage{{container, fetch.query, is_for_edit}}});
    }
  }
}

void observe_pull_begun(Pod& pod, ImageFetch& fetch, Moment now) {
  fetch.pulled_since = now.monotonic;
  pod.inform(now, "Pulling", "Pulling image " + shown(fetch));
}

void observe_image(Pod& pod, ImageFetch& fetch, Result<ImageAnswer> answer, Moment now) {
  fetch.is_under_way = false;
  const auto began = std::exchange(fetch.pulled_since, std::nullopt);
  if (answer) {
    if (!answer->pull_failure.empty()) {
      pod.warn(
          now, "PullSkipped",
          "Using the copy of " + shown(fetch) + " that ran before, since the pull failed: " + answer->pull_failure);
    } else if (began) {
      pod.inform(now, "Pulled", "Pulled image " + shown(fetch) + " in " + format_duration(now.monotonic - *began));
    }
    fetch.wait_reason.reset();
    fetch.answer = std::move(*answer);
    return;
  }
  // The back-off grows only with failed pulls, since it is there to spare the registry.
  fetch.failures = began ? fetch.failures + 1 : 1;
  const Duration delay = back_off(fetch.failures, kLongestBackOff);
  fetch.retry_at = now.monotonic + delay;
  const WaitReason wait_reason = explain_failure(fetch, answer.error());
  if (std::exchange(fetch.wait_reason, wait_reason) != wait_reason || began)
    pod.warn(now, "Failed", wait_reason.message);
  if (began) pod.inform(now, "BackOff", "Back-off " + format_duration(delay) + " pulling image " + shown(fetch));
}

std::optional<WaitReason> find_image_wait_reason(const ContainerSpec& container, const NodeFacts& node) {
  if (!container.has_image) return std::nullopt;
  const std::string subject = "Container " + container.name + ": ";
  if (const auto name = runtime::ImageReference::parse(container.image); !name)
    return WaitReason{"InvalidImageName", subject + name.error().message};
  if (node.is_root && !node.cgroup_prefix.empty()) return std::nullopt;
  return WaitReason{
      "CreateContainerConfigError",
      subject + "an image needs cgroup v2 and an agent that is root; or serve it with the setting hostImages"};
}

}  // namespace podkeeper::agent
