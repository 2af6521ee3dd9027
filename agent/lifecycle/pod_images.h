// Gets the image for each start of a container, with back-off. No I/O and no clock.
#pragma once

#include "agent/lifecycle/pod_lifecycle.h"

namespace podkeeper::agent {

// Why this node cannot run the container's image, whatever the registry has.
std::optional<WaitReason> find_image_wait_reason(const ContainerSpec& container, const NodeFacts& node);

// Stops each container whose image has been changed, and gives it the new one before its next start.
void replace_old_images(Pod& pod, const NodeFacts& node, Moment now);

// For the next start of a container that has an image. It begins afresh if that now asks for something else.
ImageFetch& fetch_for(const Pod& pod, std::size_t index, const PodInputs& inputs, ImageFetches& fetches);
// Records the image that a start uses. It is saved with the report of the run, which also ends the fetch.
void note_image_used(Pod& pod, std::size_t index);
// Asks for the image again after a back-off: the container cannot start, and a newer image might fix that.
void recheck_image(ImageFetches& fetches, const std::string& container, Instant now);
// Asks for those that are due, and gives up those that are no longer needed.
void request_images(Pod& pod, Instant now, Actions& actions, PodOutcome& outcome);

void observe_pull_begun(Pod& pod, ImageFetch& fetch, Moment now);
void observe_image(Pod& pod, ImageFetch& fetch, Result<ImageAnswer> answer, Moment now);

}  // namespace podkeeper::agent
