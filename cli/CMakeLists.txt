podkeeper_library(cli output clients commands daemons)
target_link_libraries(podkeeper_cli PUBLIC podkeeper_agent podkeeper_volumes)

# A file of its own, so that a new commit recompiles nothing else.
add_custom_target(version BYPRODUCTS version.cpp VERBATIM COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
  -DRELEASE=${PROJECT_VERSION} -DOUTPUT=version.cpp -P ${CMAKE_CURRENT_SOURCE_DIR}/version.cmake)

add_executable(podkeeper main.cpp ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
target_precompile_headers(podkeeper REUSE_FROM headers)
target_link_libraries(podkeeper PRIVATE podkeeper_cli CLI11::CLI11)
add_dependencies(podkeeper podkeeper-coordinator podkeeper-network podkeeper-shim)

add_executable(podkeeper-coordinator)
add_batches(podkeeper-coordinator coordinator/*.cpp)
target_precompile_headers(podkeeper-coordinator REUSE_FROM headers)
target_link_libraries(podkeeper-coordinator PRIVATE podkeeper_cli podkeeper_coordinator)

link_own_libstdcxx(podkeeper)
link_own_libstdcxx(podkeeper-coordinator)

install(TARGETS podkeeper DESTINATION bin)
install(TARGETS podkeeper-coordinator DESTINATION libexec/podkeeper)
install(FILES podkeeper.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME podkeeper)
install(FILES completion.zsh DESTINATION share/zsh/site-functions RENAME _podkeeper)
