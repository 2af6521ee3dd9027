#include "agent/node/node_images.h"

#include "agent/lifecycle/pod_images.h"
#include "runtime/images/reference.h"

namespace podkeeper::agent {
namespace {

// For how long after the coordinator answers again its sets may still be replacing the pods that a shutdown stopped.
constexpr Duration kSuccessorsTime = 10min;

// The same for pods that one set has made from one template, and for a Pod of the directory and its evicted self.
std::string lineage_of(const Pod& pod) {
  return pod.is_assigned() ? pod.view().template_id().value_or(pod.uid()) : to_text(pod.document());
}

auto& fetches_for(auto& pod, const ImageRequest& request) {
  return request.is_for_edit ? pod.live.edit_fetches : pod.live.fetches;
}

}  // namespace

bool NodeImages::is_awaited(const std::string& uid, const ImageRequest& request) const {
  if (!pods_.contains(uid)) return false;
  const ImageFetches& fetches = fetches_for(pods_.at(uid), request);
  const auto fetch = fetches.find(request.container);
  return fetch != fetches.end() && fetch->second.is_under_way && fetch->second.query == request.query;
}

void NodeImages::pull_begun(const std::string& uid, const ImageRequest& request, Moment now) {
  if (!is_awaited(uid, request)) return;
  Pod& pod = pods_.mark_dirty(uid);
  observe_pull_begun(pod, fetches_for(pod, request).at(request.container), now);
}

void NodeImages::fetched(const std::string& uid, const ImageRequest& request, Result<ImageAnswer> answer, Moment now) {
  if (!is_awaited(uid, request)) return;
  Pod& pod = pods_.mark_dirty(uid);
  observe_image(pod, fetches_for(pod, request).at(request.container), std::move(answer), now);
  if (request.is_for_edit) declared_.retry_edit(pod);
}

std::string NodeImages::image_that_ran(const std::string& uid, const ImageRequest& request) const {
  if (request.is_for_edit || !is_awaited(uid, request)) return "";
  const Pod& pod = pods_.at(uid);
  const std::string& name = pod.spec.containers.at(pod.index_of(request.container).value()).image;
  const auto digest_in = [&](const Pod& other) {
    const std::vector<ImageUse>& images = other.record().images;
    const std::size_t index = other.index_of(request.container).value_or(images.size());
    return index < images.size() && other.spec.containers[index].image == name ? images[index].digest : "";
  };
  if (std::string own = digest_in(pod); !own.empty()) return own;
  // A set's pods are made anew after an orderly reboot, which must not cost more than a power cut does.
  const std::string lineage = lineage_of(pod);
  const Pod* latest = nullptr;
  for (const auto& [other_uid, other] : pods_) {
    if (digest_in(other).empty() || (!other.is_assigned() && !other.record().eviction) || lineage_of(other) != lineage)
      continue;
    if (latest == nullptr || other.record().created > latest->record().created) latest = &other;
  }
  return latest != nullptr ? digest_in(*latest) : "";
}

void NodeImages::retry_now() {
  for (auto& [uid, pod] : pods_) {
    for (ImageFetches* fetches : {&pod.live.fetches, &pod.live.edit_fetches}) {
      for (auto& [container, fetch] : *fetches) fetch.retry_at = {};
    }
  }
  pods_.mark_all_dirty();
}

// A set's pod is made anew after an orderly shutdown. Until then, the old one's record says which images it will need.
bool NodeImages::is_kept_for_successor(const Pod& pod) const {
  return pod.is_assigned() && pod.stops_for(StopCause::kShutdown) && pod.spec.has_image() &&
         (expects_successors_ || shutdown_.is_under_way());
}

std::set<std::string> NodeImages::in_use() const {
  std::set<std::string> used;
  for (const auto& [uid, pod] : pods_) {
    if ((pod.is_gone() || pod.completed_for_good()) && !is_kept_for_successor(pod)) continue;
    for (const ImageUse& use : pod.record().images) used.insert(use.id);
    for (const auto& [container, fetch] : pod.live.edit_fetches) used.insert(fetch.query.pull.name);
    for (const ContainerSpec& container : pod.spec.containers) {
      if (const auto name = runtime::ImageReference::parse(container.image); name && container.has_image)
        used.insert(name->text());
    }
  }
  return used;
}

void NodeImages::coordinator_answered(Instant now) {
  if (!successors_due_) successors_due_ = now + kSuccessorsTime;
}

void NodeImages::expire_successors(Instant now) {
  if (shutdown_.is_under_way()) successors_due_.reset();
  expects_successors_ = now < successors_due_.value_or(Instant::max());
}

}  // namespace podkeeper::agent
