shim_library(runtime process)
add_batches(podkeeper_runtime logs/*.cpp)
add_batches(podkeeper_runtime client/*.cpp)
target_precompile_headers(podkeeper_runtime REUSE_FROM shim_headers)
target_link_libraries(podkeeper_runtime PUBLIC podkeeper_base PRIVATE Boost::filesystem)
if(Boost_VERSION VERSION_GREATER_EQUAL 1.86)
  find_package(Boost REQUIRED COMPONENTS process)
  target_link_libraries(podkeeper_runtime PRIVATE Boost::process)
endif()

# The archives are named as files, so that the shim takes the objects it uses and none of their libraries.
add_executable(podkeeper-shim shim/main.cpp)
add_batches(podkeeper-shim sandbox/*.cpp)
add_batches(podkeeper-shim shim/*.cpp)
target_precompile_headers(podkeeper-shim REUSE_FROM shim_headers)
add_dependencies(podkeeper-shim podkeeper_runtime)
target_link_libraries(podkeeper-shim PRIVATE $<TARGET_FILE:podkeeper_runtime> $<TARGET_FILE:podkeeper_base>)
if(NOT PODKEEPER_SANITIZE)
  # With no dynamic loader it starts in half the time, and each copy takes half the memory.
  target_link_options(podkeeper-shim PRIVATE -static-pie)
endif()

# It runs among an image's files, so it is static in every build, and takes nothing from our libraries.
add_executable(podkeeper-reaper reaper/main.cpp reaper/terminal.cpp)
set_target_properties(podkeeper-reaper PROPERTIES LINK_LIBRARIES "")
target_compile_options(podkeeper-reaper PRIVATE -fno-sanitize=all)
target_link_options(podkeeper-reaper PRIVATE -static-pie -fno-sanitize=all)
add_dependencies(podkeeper-shim podkeeper-reaper)

podkeeper_library(images images)
target_link_libraries(podkeeper_images PUBLIC podkeeper_runtime OpenSSL::Crypto)

podkeeper_library(volumes volumes)
target_link_libraries(podkeeper_volumes PUBLIC podkeeper_runtime)

podkeeper_library(network dns nftables network)
target_link_libraries(podkeeper_network PUBLIC podkeeper_runtime ${ldns} OpenSSL::Crypto PkgConfig::libmnl)
add_executable(podkeeper-network network/main.cpp)
target_precompile_headers(podkeeper-network REUSE_FROM headers)
target_link_libraries(podkeeper-network PRIVATE podkeeper_network)
link_own_libstdcxx(podkeeper-network)
install(TARGETS podkeeper-network podkeeper-reaper podkeeper-shim DESTINATION libexec/podkeeper)
