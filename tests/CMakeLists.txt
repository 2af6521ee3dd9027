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

add_library(parser_checks OBJECT fuzz/parsers.cpp)
add_library(fuzz_main OBJECT fuzz/main.cpp)
if(PODKEEPER_FUZZ)
  # The one file, and not all of api/, which would double the time to build.
  add_executable(fuzz ${PROJECT_SOURCE_DIR}/api/protobuf.cpp)
  target_link_libraries(fuzz PRIVATE fuzz_main parser_checks podkeeper_manifests)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

# Unoptimised, they compile in half the time.
add_compile_options(-O0)

# What every tier needs. It builds no program, so that `unit` and `sim` need none.
add_library(test_support STATIC support/pod_builder.cpp support/system.cpp support/web_server.cpp)
target_link_libraries(test_support PUBLIC podkeeper_agent podkeeper_coordinator)

# For the tiers that run the real programs.
add_library(live_support STATIC support/etcd_cluster.cpp support/guest.cpp support/journal.cpp support/network_lab.cpp
  support/real_cluster.cpp support/real_etcd.cpp support/real_node.cpp support/registry.cpp)
target_link_libraries(live_support PUBLIC test_support)
add_dependencies(live_support podkeeper puppet)
set_target_properties(test_support live_support PROPERTIES UNITY_BUILD ON)

# TIER SUPPORT [PROPERTY VALUE...]
function(test_tier tier support)
  file(GLOB sources CONFIGURE_DEPENDS ${tier}/*_test.cpp)
  add_executable(${tier}_tests ${sources})
  compile_in_batches(${tier}_tests <gmock/gmock.h>)
  set_target_properties(${tier}_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 4)
  target_link_libraries(${tier}_tests PRIVATE ${support} GTest::gmock_main)
  gtest_discover_tests(${tier}_tests TEST_PREFIX ${tier}. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS ${tier} ${ARGN})
endfunction()

# But for the simulators, which have a thousand stories to get through.
file(GLOB simulators CONFIGURE_DEPENDS sim/simulated_*.cpp)
add_library(simulators STATIC ${simulators})
target_compile_options(simulators PRIVATE -O1)
target_link_libraries(simulators PUBLIC test_support)
set_target_properties(simulators PROPERTIES UNITY_BUILD ON)

test_tier(unit test_support TIMEOUT 120)
target_link_libraries(unit_tests PRIVATE parser_checks podkeeper_cli podkeeper_network)
test_tier(sim simulators TIMEOUT 300)
# The linker keeps the first copy that it meets of an inline function, and the tests' copies are unoptimised.
target_link_options(sim_tests PRIVATE "LINKER:--whole-archive,$<TARGET_FILE:podkeeper_coordinator>,\
$<TARGET_FILE:podkeeper_agent>,$<TARGET_FILE:podkeeper_manifests>,$<TARGET_FILE:podkeeper_base>,--no-whole-archive")
test_tier(process live_support TIMEOUT 180)
test_tier(cluster live_support TIMEOUT 240)
test_tier(guest live_support TIMEOUT 900 PROCESSORS 2)

add_executable(fake_logind support/fake_logind.cpp)
target_link_libraries(fake_logind PRIVATE podkeeper_systemd)
add_dependencies(process_tests fake_logind)

add_library(unset_clock MODULE support/unset_clock.cpp)
add_dependencies(cluster_tests unset_clock)

file(GLOB benchmarks CONFIGURE_DEPENDS bench/*.cpp)
add_executable(bench ${benchmarks})
compile_in_batches(bench)
target_link_libraries(bench PRIVATE live_support podkeeper_cli)
