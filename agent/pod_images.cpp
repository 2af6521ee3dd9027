#include "agent/pod_images.h"

#include <fmt/core.h>

#include "agent/shim_requests.h"
#include "runtime/images/reference.h"

namespace podkeeper::agent {
namespace {

constexpr Duration kFirstBackOff = 10s;
constexpr Duration kLongestBackOff = 300s;

std::string shown(const ImageFetch& fetch) {
  return fmt::format("\"{}\"", runtime::familiar_name(fetch.query.pull.name));
}

Hold explain_failure(const ImageFetch& fetch, const Error& error) {
  if (error.code == ENOPKG) {
    return {"ErrImagePull", fmt::format("{}, or serve {} by a program of this machine with the setting hostImages",
                                        error.message, shown(fetch))};
  }
  if (fetch.query.policy == PullPolicy::kNever) return {"ErrImageNeverPull", error.message};
  const std::string& trouble = fetch.query.secrets_trouble;
  return {fetch.failures > 1 ? "ImagePullBackOff" : "ErrImagePull",
          fmt::format("Failed to pull image {}: {}{}{}", shown(fetch), error.message,
                      trouble.empty() ? "" : "; of its imagePullSecrets, ", trouble)};
}

}  // namespace

ImageFetch& fetch_for(const Pod& pod, std::size_t index, const Surroundings& around, ImageFetches& fetches) {
  const JsonView document = pod.manifest.document;
  ImageQuery query = ImageQuery::of(document, containers_of(document).at(index), around.config, around.node.settings);
  ImageFetch& fetch = fetches[pod.spec.containers[index].name];
  if (fetch.query != query) fetch = {.query = std::move(query)};
  return fetch;
}

void use_up_image(Pod& pod, std::size_t index) {
  const auto fetch = pod.fetches.extract(pod.spec.containers[index].name);
  if (!fetch) return;
  const runtime::Image& image = fetch.mapped().answer.value().image;
  pod.images.resize(pod.containers.size());
  pod.images[index] = {image.id, image.digest, stop_signal_of(pod, index, image).value_or("")};
}

void pursue_images(Pod& pod, Instant now, Actions& actions, PodOutlook& outlook) {
  for (const bool is_for_edit : {false, true}) {
    ImageFetches& fetches = is_for_edit ? pod.edit_fetches : pod.fetches;
    if (fetches.empty()) continue;
    if (pod.retired || pod.stop || (pod.finished() && !is_for_edit)) fetches.clear();
    for (auto& [container, fetch] : fetches) {
      if (fetch.answer || fetch.is_under_way) continue;
      fetch.is_under_way = fetch.retry_at <= now;
      if (fetch.is_under_way) actions.push_back({pod.uid, FetchImage{{container, fetch.query, is_for_edit}}});
      if (!fetch.is_under_way) keep_earliest(outlook.wake, fetch.retry_at);
    }
  }
}

void observe_pull_begun(Pod& pod, ImageFetch& fetch, Moment now) {
  fetch.pulled_since = now.monotonic;
  pod.note({now.wall, false, "Pulling", "Pulling image " + shown(fetch)});
}

void observe_image(Pod& pod, ImageFetch& fetch, Result<ImageAnswer> answer, Moment now) {
  fetch.is_under_way = false;
  const auto began = std::exchange(fetch.pulled_since, std::nullopt);
  if (answer) {
    if (began) {
      pod.note({now.wall, false, "Pulled",
                fmt::format("Pulled image {} in {}", shown(fetch), format_duration(now.monotonic - *began))});
    }
    fetch.hold.reset();
    fetch.answer = std::move(*answer);
    return;
  }
  // Only a registry need be spared.
  fetch.failures = began ? fetch.failures + 1 : 1;
  const Duration delay = std::min(kFirstBackOff * (1 << std::min(fetch.failures - 1, 8)), kLongestBackOff);
  fetch.retry_at = now.monotonic + delay;
  const Hold hold = explain_failure(fetch, answer.error());
  if (std::exchange(fetch.hold, hold) != hold || began) pod.note({now.wall, true, "Failed", hold.message});
  if (began) {
    pod.note({now.wall, false, "BackOff",
              fmt::format("Back-off {} pulling image {}", format_duration(delay), shown(fetch))});
  }
}

std::optional<Hold> find_image_hold(const ContainerSpec& container, const NodeFacts& node) {
  if (!container.has_image) return std::nullopt;
  const std::string subject = "Container " + container.name + ": ";
  if (const auto name = runtime::ImageReference::parse(container.image); !name)
    return Hold{"InvalidImageName", subject + name.error().message};
  if (node.is_root && !node.cgroup_prefix.empty()) return std::nullopt;
  return Hold{"CreateContainerConfigError",
              subject + "an image needs cgroup v2 and an agent that is root; or serve it with the setting hostImages"};
}

}  // namespace podkeeper::agent
