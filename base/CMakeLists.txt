# For the files that the shim may link: the standard headers alone, since it must not take in any of Boost.
file(CONFIGURE OUTPUT shim_headers.cpp CONTENT "")
add_library(shim_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/shim_headers.cpp)
target_precompile_headers(shim_headers PRIVATE <algorithm> <chrono> <filesystem> <functional> <map> <memory> <variant>)

shim_library(base . os)
add_batches(podkeeper_base loop/*.cpp)
target_precompile_headers(podkeeper_base REUSE_FROM shim_headers)
target_link_libraries(podkeeper_base PUBLIC Boost::json Threads::Threads PRIVATE OpenSSL::Crypto PkgConfig::libsystemd)
