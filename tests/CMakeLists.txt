find_package(GTest REQUIRED)
include(GoogleTest)

# Tests find the sources through this link, so that no object file depends on where the clone is.
file(CREATE_LINK ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/source SYMBOLIC)

# It also runs in images, which have no libraries.
add_executable(puppet support/puppet.cpp)
target_compile_options(puppet PRIVATE -fno-sanitize=all)
target_link_options(puppet PRIVATE -fno-sanitize=all -static-pie)

add_library(sanitizer_options OBJECT support/sanitizer_options.cpp)
# Every target links to it, and it must not link to itself.
set_target_properties(sanitizer_options PROPERTIES LINK_LIBRARIES "" INTERFACE_LINK_LIBRARIES "")
target_compile_options(sanitizer_options PRIVATE -fno-sanitize=all)
target_compile_definitions(sanitizer_options PRIVATE PODKEEPER_REPORTS="${PROJECT_BINARY_DIR}/reports")

if(PODKEEPER_FUZZ)
  # These files, and not all of api/, which would double the time to build.
  set(parsers http/frame_cutter kube/account_token kube/continue_token kube/protobuf kube/spdy net/certificates node/usage)
  list(TRANSFORM parsers REPLACE ".+" "${PROJECT_SOURCE_DIR}/api/\\0.cpp")
  add_executable(fuzz fuzz/main.cpp fuzz/parsers.cpp ${parsers})
  target_link_libraries(fuzz PRIVATE podkeeper_manifests ${zlib} OpenSSL::Crypto)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

# The simulators have a thousand stories to get through, so they are optimised as the programs are.
function(simulator_library name)
  add_library(${name} STATIC)
  add_batches(${name} ${ARGN})
  target_precompile_headers(${name} REUSE_FROM headers)
  target_link_libraries(${name} PUBLIC test_support)
endfunction()
simulator_library(node_simulator simulator/simulated_node*.cpp)
target_link_libraries(node_simulator PUBLIC podkeeper_agent)
simulator_library(cluster_simulator simulator/simulated_cluster.cpp)
target_link_libraries(cluster_simulator PUBLIC podkeeper_coordinator)
simulator_library(world_simulator simulator/simulated_[mw]*.cpp simulator/simulated_coordinator.cpp)
target_link_libraries(world_simulator PUBLIC node_simulator cluster_simulator)

# The rest is not shipped. Unoptimised, it compiles in half the time, and mold links it in a fifth.
add_compile_options(-O0)
add_link_options(-fuse-ld=mold)
precompile(test_headers ${common_headers} <gmock/gmock.h>)
target_link_libraries(test_headers PUBLIC GTest::gmock)

# What every test needs. It builds no program, so that `unit` and `sim` need none.
add_library(test_support STATIC)
add_batches(test_support support/pod_builder.cpp support/system.cpp support/web_server.cpp)
target_link_libraries(test_support PUBLIC podkeeper_manifests podkeeper_runtime GTest::gmock)

# For the tiers that run the real programs.
add_library(live_support STATIC)
add_batches(live_support support/etcd_cluster.cpp support/guest.cpp support/journal.cpp support/network_lab.cpp
  support/real_cluster.cpp support/real_etcd.cpp support/real_node.cpp support/registry.cpp fleet/shop.cpp
  fleet/stand_in_machines.cpp)
target_link_libraries(live_support PUBLIC test_support podkeeper_coordinator podkeeper_systemd)
add_dependencies(live_support podkeeper puppet)
target_precompile_headers(test_support REUSE_FROM test_headers)
target_precompile_headers(live_support REUSE_FROM test_headers)

# FOLDER TIMEOUT LIBRARY...: one program for the tests in a folder such as unit/agent, with its subfolders; or for those
# at the top of a tier. Its tests are labelled with the folder, and the target all_TIER builds it. Those that
# the filter leaves out take too long for CI, and `./dev soak` runs them.
function(test_program folder timeout)
  string(REPLACE / _ name ${folder}_tests)
  string(REGEX REPLACE "/.*" "" tier ${folder})
  add_executable(${name})
  if(folder STREQUAL tier)
    add_batches(${name} ${folder}/*_test.cpp)
  else()
    add_batches(${name} ${folder}/*_test.cpp ${folder}/*/*_test.cpp)
  endif()
  target_precompile_headers(${name} REUSE_FROM test_headers)
  target_link_libraries(${name} PRIVATE ${ARGN} test_support GTest::gmock_main)
  add_dependencies(all_${tier} ${name})
  gtest_discover_tests(${name} TEST_PREFIX ${tier}. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
    TEST_FILTER -Arm/*:ArmMachine.*:NeighbourTable.*:Fleet.*:RpmAndTarball.*:WaysDown.*/debian13:Units.*/debian13
    PROPERTIES LABELS ${folder} TIMEOUT ${timeout} ${${tier}_properties})
endfunction()

foreach(tier unit sim process cluster guest)
  add_custom_target(all_${tier})
endforeach()

test_program(unit 120 podkeeper_agent)
target_sources(unit_tests PRIVATE fuzz/parsers.cpp)
test_program(unit/base 120)
test_program(unit/manifests 120)
test_program(unit/runtime 120 podkeeper_images podkeeper_network podkeeper_volumes)
foreach(folder systemd api coordinator agent cli)
  test_program(unit/${folder} 120 podkeeper_${folder})
endforeach()

test_program(sim/agent 300 node_simulator)
test_program(sim/coordinator 300 cluster_simulator)
test_program(sim 600 world_simulator)
# The linker keeps the first copy that it meets of an inline function, and the tests' copies are unoptimised.
target_link_options(sim_tests PRIVATE "LINKER:--whole-archive,$<TARGET_FILE:podkeeper_coordinator>,\
$<TARGET_FILE:podkeeper_agent>,$<TARGET_FILE:podkeeper_manifests>,$<TARGET_FILE:podkeeper_base>,--no-whole-archive")

foreach(folder process process/runtime process/agent process/cli)
  test_program(${folder} 180 live_support)
endforeach()
foreach(folder cluster cluster/runtime cluster/coordinator cluster/agent cluster/cli)
  test_program(${folder} 240 live_support)
endforeach()
set(guest_properties PROCESSORS 2)
test_program(guest 900 live_support)

add_executable(fake_logind support/fake_logind.cpp)
target_link_libraries(fake_logind PRIVATE podkeeper_systemd)
add_dependencies(live_support fake_logind)

# Stand-ins for parts of libc. Tests preload them into programs that may have no sanitizer runtime.
foreach(module hung_statvfs unset_clock)
  add_library(${module} MODULE support/${module}.cpp)
  target_compile_options(${module} PRIVATE -fPIC -fno-sanitize=all)
  target_link_options(${module} PRIVATE -fno-sanitize=all)
  add_dependencies(live_support ${module})
endforeach()

add_executable(bench bench/main.cpp)
add_batches(bench bench/*.cpp)
target_precompile_headers(bench REUSE_FROM test_headers)
target_link_libraries(bench PRIVATE live_support podkeeper_cli)
