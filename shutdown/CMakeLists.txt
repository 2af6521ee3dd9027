podkeeper_library(shutdown .)
target_link_libraries(podkeeper_shutdown PUBLIC podkeeper_base)
