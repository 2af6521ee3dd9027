podkeeper_library(cli
  agent_client.cpp answer_call.cpp cluster.cpp console.cpp coordinator_client.cpp coordinator_process.cpp daemons.cpp
  describe.cpp doctor.cpp exec.cpp exec_streams.cpp firewalls.cpp get.cpp get_objects.cpp image.cpp log_lines.cpp
  logs.cpp manifest_input.cpp pod_display.cpp pod_query.cpp shutdown.cpp shutdown_json.cpp terminal.cpp timeline.cpp
  validate.cpp)
target_link_libraries(podkeeper_cli PUBLIC podkeeper_agent podkeeper_coordinator)

add_executable(podkeeper main.cpp)
target_compile_definitions(podkeeper PRIVATE PODKEEPER_VERSION="${PROJECT_VERSION}")
target_link_libraries(podkeeper PRIVATE podkeeper_cli CLI11::CLI11)
# Every page of relocations is read at the start, and stays in the memory of the agent.
target_link_options(podkeeper PRIVATE LINKER:-z,pack-relative-relocs)
add_dependencies(podkeeper podkeeper-coordinator podkeeper-network podkeeper-shim)

add_executable(podkeeper-coordinator backups.cpp coordinator_home.cpp coordinator_main.cpp)
target_link_libraries(podkeeper-coordinator PRIVATE podkeeper_cli)

install(TARGETS podkeeper DESTINATION bin)
install(TARGETS podkeeper-coordinator DESTINATION libexec/podkeeper)
install(FILES podkeeper.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME podkeeper)
