podkeeper_library(agent
  admission.cpp agent.cpp assignment_cache.cpp call_relay.cpp catalog.cpp cluster_link.cpp config_store.cpp
  container_limits.cpp control_server.cpp directory_watch.cpp downward_api.cpp environment.cpp eviction.cpp
  eviction_settings.cpp host_images.cpp housekeeper.cpp http_hook.cpp image_query.cpp image_requests.cpp
  image_runner.cpp launch_queue.cpp manifest_directory.cpp membership.cpp metrics.cpp network_plan.cpp
  network_runner.cpp network_settings.cpp node.cpp node_admission.cpp node_assignments.cpp node_declarations.cpp
  node_eviction.cpp node_failover.cpp node_images.cpp node_network.cpp node_stops.cpp node_withdrawal.cpp oci_config.cpp
  pod.cpp pod_history.cpp pod_images.cpp pod_lifecycle.cpp pod_names.cpp pod_runner.cpp pod_spec.cpp pod_status.cpp
  power.cpp pressure.cpp probe_runner.cpp probing.cpp report_keeper.cpp reporter.cpp seccomp.cpp settings.cpp
  shim_requests.cpp shutdown_member.cpp startup.cpp state_writer.cpp status_line.cpp volume_requests.cpp)
target_link_libraries(podkeeper_agent
  PUBLIC podkeeper_api podkeeper_images podkeeper_manifests podkeeper_shutdown podkeeper_systemd fmt::fmt)
