// The part of Node that hears of images, and holds an edit back until it has its own.
#include "agent/node.h"
#include "agent/pod_images.h"
#include "agent/shim_requests.h"
#include "runtime/images/reference.h"

namespace podkeeper::agent {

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

void Node::retry_images() {
  for (auto& [uid, pod] : pods_) {
    for (ImageFetches* fetches : {&pod.fetches, &pod.edit_fetches}) {
      for (auto& [container, fetch] : *fetches) fetch.retry_at = {};
    }
  }
  touch_all();
}

std::set<std::string> Node::images_in_use() const {
  std::set<std::string> used;
  for (const auto& [uid, pod] : pods_) {
    if (pod.gone || pod.completed_for_good()) continue;
    for (const ImageUse& use : pod.images) used.insert(use.id);
    for (const auto& [container, fetch] : pod.edit_fetches) used.insert(fetch.query.pull.name);
    for (const ContainerSpec& container : pod.spec.containers) {
      if (const auto name = runtime::ImageReference::parse(container.image); name && container.has_image)
        used.insert(name->text());
    }
  }
  return used;
}

// What would keep the edit from starting even on an empty node. A pull that fails thus costs no running pod its life,
// and one that succeeds costs no time without one. While one is merely under way, the hold has no message.
std::optional<Hold> Node::find_lasting_hold(const Declaration& edit, Pod& running, Instant now) const {
  Pod trial{.manifest = edit.object, .file = edit.file};
  trial.derive_spec(facts_.settings.host_images);
  trial.priority = classes_.priority_of(trial.spec);
  ImageFetches earlier = std::exchange(running.edit_fetches, {});
  if (auto hold = find_hold(trial, classes_, facts_, {})) return hold;
  const Surroundings around{facts_, config_, network_};
  for (std::size_t index = 0; index < trial.containers.size(); ++index) {
    const ContainerSpec& spec = trial.spec.containers[index];
    if (spec.has_image) trial.fetches[spec.name] = fetch_for(trial, index, around, earlier);
  }
  running.edit_fetches = trial.fetches;
  for (const auto& [container, fetch] : trial.fetches) {
    if (!fetch.answer) return fetch.hold.value_or(Hold{});
  }
  for (std::size_t index = 0; index < trial.containers.size(); ++index) {
    const auto request = start_request(trial, index, around);
    if (const Hold* hold = std::get_if<Hold>(&request)) {
      doubt_image(running.edit_fetches, trial.spec.containers[index].name, now);
      return *hold;
    }
  }
  return std::nullopt;
}

}  // namespace podkeeper::agent
