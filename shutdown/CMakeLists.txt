podkeeper_library(shutdown *.cpp)
target_link_libraries(podkeeper_shutdown PUBLIC podkeeper_base)
