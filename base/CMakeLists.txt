shim_library(base . os loop)
target_link_libraries(podkeeper_base PUBLIC Boost::json Threads::Threads PRIVATE OpenSSL::Crypto spdlog::spdlog PkgConfig::libsystemd)
