podkeeper_library(cli output clients commands daemons)
target_link_libraries(podkeeper_cli PUBLIC podkeeper_agent)

add_executable(podkeeper main.cpp)
target_precompile_headers(podkeeper REUSE_FROM headers)
target_compile_definitions(podkeeper PRIVATE PODKEEPER_VERSION="${PROJECT_VERSION}")
target_link_libraries(podkeeper PRIVATE podkeeper_cli CLI11::CLI11)
add_dependencies(podkeeper podkeeper-coordinator podkeeper-network podkeeper-shim)

add_executable(podkeeper-coordinator)
add_batches(podkeeper-coordinator coordinator/*.cpp)
target_precompile_headers(podkeeper-coordinator REUSE_FROM headers)
target_link_libraries(podkeeper-coordinator PRIVATE podkeeper_cli podkeeper_coordinator)

install(TARGETS podkeeper DESTINATION bin)
install(TARGETS podkeeper-coordinator DESTINATION libexec/podkeeper)
install(FILES podkeeper.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME podkeeper)
