// Each command returns its exit status, or the error to print.
#pragma once

#include "cli/clients/arguments.h"

namespace podkeeper::cli {

using Outcome = Result<int>;

Outcome run_in_foreground(const Arguments& arguments);
Outcome run_service(const Arguments& arguments);
Outcome run_coordinator(const Arguments& arguments);
Outcome backup(const Arguments& arguments);
Outcome restore(const Arguments& arguments);
Outcome token(const Arguments& arguments);
Outcome kubeconfig(const Arguments& arguments);
Outcome list_credentials(const Arguments& arguments);
Outcome revoke_credentials(const Arguments& arguments);
Outcome apply(const Arguments& arguments);
Outcome remove(const Arguments& arguments);
Outcome scale(const Arguments& arguments);
Outcome get(const Arguments& arguments);
Outcome describe(const Arguments& arguments);
Outcome logs(const Arguments& arguments);
Outcome exec(const Arguments& arguments);
Outcome port_forward(const Arguments& arguments);
Outcome top(const Arguments& arguments);
Outcome pull_images(const Arguments& arguments);
Outcome import_images(const Arguments& arguments);
Outcome list_images(const Arguments& arguments);
Outcome remove_images(const Arguments& arguments);
Outcome validate(const Arguments& arguments);
Outcome doctor(const Arguments& arguments);
Outcome show_status(const Arguments& arguments);
Outcome reboot(const Arguments& arguments);
Outcome list_volumes(const Arguments& arguments);
Outcome move_volume(const Arguments& arguments);
Outcome back_up_volumes(const Arguments& arguments);
Outcome list_snapshots(const Arguments& arguments);
Outcome restore_volume(const Arguments& arguments);
Outcome prune_volumes(const Arguments& arguments);
Outcome cancel_volume_jobs(const Arguments& arguments);
Outcome plan_shutdown(const Arguments& arguments);
Outcome start_shutdown(const Arguments& arguments);
Outcome cancel_shutdown(const Arguments& arguments);
Outcome report_shutdown(const Arguments& arguments);

// Run by the units, the agent and the shim, not by people.
Outcome answer_call(const Arguments& arguments);
Outcome volume_task(const Arguments& arguments);
Outcome volume_stream(const Arguments& arguments);
Outcome hold_pods(const Arguments& arguments);
Outcome stop_pods(const Arguments& arguments);
Outcome http_hook(const Arguments& arguments);
Outcome pull_for_agent(const Arguments& arguments);

}  // namespace podkeeper::cli
