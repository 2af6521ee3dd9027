podkeeper_library(coordinator *.cpp)
compile_in_batches(podkeeper_coordinator)
target_link_libraries(podkeeper_coordinator PUBLIC podkeeper_api fmt::fmt PRIVATE SQLite::SQLite3)
