podkeeper_library(agent *.cpp)
compile_in_batches(podkeeper_agent)
target_link_libraries(podkeeper_agent
  PUBLIC podkeeper_api podkeeper_images podkeeper_manifests podkeeper_shutdown podkeeper_systemd fmt::fmt)
