podkeeper_library(runtime
  accounts.cpp cgroup.cpp cgroup_root.cpp child_process.cpp exec_call.cpp log_files.cpp log_reader.cpp log_writer.cpp
  mount_points.cpp shim_link.cpp spawn.cpp tool.cpp)
target_link_libraries(podkeeper_runtime PUBLIC podkeeper_base PRIVATE Boost::filesystem)
if(Boost_VERSION VERSION_GREATER_EQUAL 1.86)
  find_package(Boost REQUIRED COMPONENTS process)
  target_link_libraries(podkeeper_runtime PRIVATE Boost::process)
endif()

# The archives are named as files, so that the shim takes the objects it uses and none of their libraries.
add_executable(podkeeper-shim
  shim/bundle.cpp shim/container_run.cpp shim/covers.cpp shim/crun.cpp shim/device_filter.cpp shim/drain.cpp
  shim/fence.cpp shim/file_volume.cpp shim/main.cpp shim/mount_tree.cpp shim/output_pipe.cpp shim/pod_network.cpp
  shim/process_set.cpp shim/sandbox.cpp shim/shim.cpp shim/side_process.cpp shim/volume_set.cpp)
add_dependencies(podkeeper-shim podkeeper_runtime)
target_link_libraries(podkeeper-shim PRIVATE $<TARGET_FILE:podkeeper_runtime> $<TARGET_FILE:podkeeper_base>)
if(NOT PODKEEPER_SANITIZE)
  # With no dynamic loader it starts in half the time, and each copy takes half the memory.
  target_link_options(podkeeper-shim PRIVATE -static-pie)
endif()

podkeeper_library(images images/archive.cpp images/intake.cpp images/pull.cpp images/reference.cpp images/store.cpp)
target_link_libraries(podkeeper_images PUBLIC podkeeper_runtime OpenSSL::Crypto fmt::fmt)

podkeeper_library(network
  network/devices.cpp network/host_network.cpp network/links.cpp network/name_server.cpp network/netfilter.cpp
  network/netlink.cpp network/rules.cpp network/zone.cpp)
target_link_libraries(podkeeper_network PUBLIC podkeeper_runtime PkgConfig::network_libraries fmt::fmt)
add_executable(podkeeper-network network/main.cpp)
target_link_libraries(podkeeper-network PRIVATE podkeeper_network)
install(TARGETS podkeeper-network podkeeper-shim DESTINATION libexec/podkeeper)
