set(coordinator_program backups.cpp coordinator_home.cpp coordinator_main.cpp)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources main.cpp ${coordinator_program})
podkeeper_library(cli ${sources})
compile_in_batches(podkeeper_cli)
target_link_libraries(podkeeper_cli PUBLIC podkeeper_agent)

add_executable(podkeeper main.cpp)
target_compile_definitions(podkeeper PRIVATE PODKEEPER_VERSION="${PROJECT_VERSION}")
target_link_libraries(podkeeper PRIVATE podkeeper_cli CLI11::CLI11)
# Every page of relocations is read at the start, and stays in the memory of the agent.
# The quick build may be linked by mold, whose packed relocations glibc refuses to load.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Quick")
  target_link_options(podkeeper PRIVATE LINKER:-z,pack-relative-relocs)
endif()
add_dependencies(podkeeper podkeeper-coordinator podkeeper-network podkeeper-shim)

add_executable(podkeeper-coordinator ${coordinator_program})
set_target_properties(podkeeper-coordinator PROPERTIES UNITY_BUILD ON)
target_link_libraries(podkeeper-coordinator PRIVATE podkeeper_cli podkeeper_coordinator)

install(TARGETS podkeeper DESTINATION bin)
install(TARGETS podkeeper-coordinator DESTINATION libexec/podkeeper)
install(FILES podkeeper.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME podkeeper)
