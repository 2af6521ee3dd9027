podkeeper_library(base *.cpp)
target_link_libraries(podkeeper_base PUBLIC Boost::json Threads::Threads PRIVATE spdlog::spdlog PkgConfig::libsystemd)
