podkeeper_library(coordinator model rules rights kinds engine store auth node_link server)
target_link_libraries(podkeeper_coordinator PUBLIC podkeeper_api PRIVATE SQLite::SQLite3)
