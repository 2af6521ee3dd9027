if(NOT CMAKE_BUILD_TYPE AND NOT PODKEEPER_SANITIZE)
  # For speed, since objects are most of the coordinator's memory, and not code.
  add_compile_options(-O2)
endif()
precompile(coordinator_headers ${common_headers})
set(library_headers coordinator_headers)
podkeeper_library(coordinator model rules rights scheduler maintenance kinds engine store auth node_link server)
target_link_libraries(podkeeper_coordinator PUBLIC podkeeper_api PRIVATE SQLite::SQLite3 ${time_zones})
