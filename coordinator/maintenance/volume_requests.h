// How volume jobs are made, and what each needs before it begins. volume_job.cpp is their controller.
#pragma once

#include "coordinator/model/maintenance.h"

namespace podkeeper::coordinator {

using VolumeJobs = std::vector<api::VolumeJob>;

// The plan stores the jobs. With `keep`, they are a run of backupSchedule, which ends by forgetting old snapshots.
Result<VolumeJobs> request_volume_jobs(const api::VolumeRequest& request, const ClusterView& view, Plan& plan,
                                       const std::vector<api::KeepRule>& keep = {});
// With no claims, all jobs.
VolumeJobs cancel_volume_jobs(const std::vector<ObjectKey>& claims, const Cluster& cluster, Plan& plan);

// Chooses the nodes of a job that is about to begin, as things are now; or says why it cannot.
Result<void> choose_nodes(api::VolumeJob& job, const Cluster& cluster);
// The job that this one must not overlap with, and that goes first; or null.
const VolumeJob* job_in_the_way(const api::VolumeJob& job, const std::string& uid, const Cluster& cluster);

}  // namespace podkeeper::coordinator
