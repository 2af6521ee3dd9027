podkeeper_library(agent
  admission.cpp agent.cpp catalog.cpp control_server.cpp directory_watch.cpp http_hook.cpp launch_queue.cpp log.cpp
  manifest_directory.cpp node.cpp node_admission.cpp node_declarations.cpp pod.cpp pod_history.cpp pod_lifecycle.cpp
  pod_runner.cpp pod_spec.cpp pod_status.cpp power.cpp settings.cpp shim_requests.cpp shutdown_member.cpp startup.cpp
  state_writer.cpp)
target_link_libraries(podkeeper_agent
  PUBLIC podkeeper_api podkeeper_manifests podkeeper_runtime podkeeper_shutdown podkeeper_systemd fmt::fmt
  PRIVATE spdlog::spdlog)
