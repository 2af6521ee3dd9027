// The part of Node that hears of images.
#include "agent/lifecycle/pod_images.h"
#include "agent/node/node.h"
#include "runtime/images/reference.h"

namespace podkeeper::agent {
namespace {

// The same for pods that one set has made from one template, and for a Pod of the directory and its evicted self.
std::string lineage_of(const Pod& pod) {
  if (!pod.assigned) return to_text(pod.manifest.document);
  const JsonView metadata = JsonView{pod.manifest.document}["metadata"];
  for (const JsonView owner : metadata["ownerReferences"].items()) {
    if (owner["controller"].is_true())
      return owner["uid"].string() + metadata["labels"]["controller-revision-hash"].string();
  }
  return pod.uid;
}

}  // namespace

bool Node::awaits_image(const std::string& uid, const ImageWish& wish) const {
  const auto pod = pods_.find(uid);
  if (pod == pods_.end()) return false;
  const ImageFetches& fetches = wish.is_for_edit ? pod->second.edit_fetches : pod->second.fetches;
  const auto fetch = fetches.find(wish.container);
  return fetch != fetches.end() && fetch->second.is_under_way && fetch->second.query == wish.query;
}

void Node::pull_begun(const std::string& uid, const ImageWish& wish, Moment now) {
  if (!awaits_image(uid, wish)) return;
  Pod& pod = touch(uid);
  observe_pull_begun(pod, pod.fetches_like(wish).at(wish.container), now);
}

void Node::image_fetched(const std::string& uid, const ImageWish& wish, Result<ImageAnswer> answer, Moment now) {
  if (!awaits_image(uid, wish)) return;
  Pod& pod = touch(uid);
  observe_image(pod, pod.fetches_like(wish).at(wish.container), std::move(answer), now);
  // It does not displace an edit that has come meanwhile.
  if (wish.is_for_edit) unreconciled_.insert(unstartable_.extract(pod.spec.key));
}

std::string Node::image_that_ran(const std::string& uid, const ImageWish& wish) const {
  if (wish.is_for_edit || !awaits_image(uid, wish)) return "";
  const Pod& pod = pods_.at(uid);
  const std::string& name = pod.spec.containers.at(pod.index_of(wish.container).value()).image;
  const auto digest_in = [&](const Pod& other) {
    const std::size_t index = other.index_of(wish.container).value_or(other.images.size());
    return index < other.images.size() && other.spec.containers[index].image == name ? other.images[index].digest : "";
  };
  if (std::string own = digest_in(pod); !own.empty()) return own;
  // A set's pods are made anew after an orderly reboot, which must not cost more than a power cut does.
  const std::string lineage = lineage_of(pod);
  const Pod* latest = nullptr;
  for (const auto& [other_uid, other] : pods_) {
    if (digest_in(other).empty() || (!other.assigned && !other.eviction) || lineage_of(other) != lineage) continue;
    if (latest == nullptr || other.created > latest->created) latest = &other;
  }
  return latest != nullptr ? digest_in(*latest) : "";
}

void Node::retry_images() {
  for (auto& [uid, pod] : pods_) {
    for (ImageFetches* fetches : {&pod.fetches, &pod.edit_fetches}) {
      for (auto& [container, fetch] : *fetches) fetch.retry_at = {};
    }
  }
  touch_all();
}

// A set's pod is made anew after an orderly shutdown. Until then, the old one's record says which images it will need.
bool Node::keeps_images_for_successor(const Pod& pod) const {
  return pod.assigned && pod.stops_for(StopCause::kShutdown) && pod.spec.has_image() &&
         (expects_successors_ || is_shutting_down());
}

std::set<std::string> Node::images_in_use() const {
  std::set<std::string> used;
  for (const auto& [uid, pod] : pods_) {
    if ((pod.gone || pod.completed_for_good()) && !keeps_images_for_successor(pod)) continue;
    for (const ImageUse& use : pod.images) used.insert(use.id);
    for (const auto& [container, fetch] : pod.edit_fetches) used.insert(fetch.query.pull.name);
    for (const ContainerSpec& container : pod.spec.containers) {
      if (const auto name = runtime::ImageReference::parse(container.image); name && container.has_image)
        used.insert(name->text());
    }
  }
  return used;
}

}  // namespace podkeeper::agent
