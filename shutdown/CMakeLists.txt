podkeeper_library(shutdown execution.cpp plan.cpp)
target_link_libraries(podkeeper_shutdown PUBLIC podkeeper_base)
