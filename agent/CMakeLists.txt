podkeeper_library(agent settings pod requests lifecycle node runners directory cluster control .)
target_link_libraries(podkeeper_agent
  PUBLIC podkeeper_api podkeeper_images podkeeper_manifests podkeeper_shutdown podkeeper_systemd)
target_compile_definitions(podkeeper_agent PRIVATE PODKEEPER_RELEASE="${PROJECT_VERSION}")
