#pragma once

#include "base/loop/event_loop.h"
#include "runtime/process/spawn.h"

namespace podkeeper::runtime {

// Starts a child, reaps it on the loop and then calls `on_exit`. If the loop ends first, the child lives on.
Result<pid_t> start_child(EventLoop& loop, const SpawnOptions& options, Callback on_exit);

}  // namespace podkeeper::runtime
