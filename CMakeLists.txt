cmake_minimum_required(VERSION 3.25)
project(podkeeper VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "Runs Kubernetes pods as Linux processes, and stops them by priority at shutdown")

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(PODKEEPER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PODKEEPER_FUZZ "Build for libFuzzer; needs clang and PODKEEPER_SANITIZE" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  # No NDEBUG: a broken invariant stops a release build too. For size, since code is most of the agent's memory.
  add_compile_options(-Os)
endif()
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
add_compile_options(-fPIE -fstack-protector-strong -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-pie LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
if(PODKEEPER_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -Wno-maybe-uninitialized)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PODKEEPER_FUZZ)
  # The warnings are g++'s to give.
  add_compile_options(-fsanitize=fuzzer-no-link -w)
elseif(PODKEEPER_SANITIZE)
  link_libraries(sanitizer_options)
  # As two shared libraries, only the first would heed its log_path.
  add_link_options(-static-libasan -static-libubsan)
endif()
include_directories(${PROJECT_SOURCE_DIR})

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS filesystem json)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(network_libraries REQUIRED IMPORTED_TARGET ldns libmnl)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)

# NAME PATTERN...: the library podkeeper_NAME, from the files that match.
function(podkeeper_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(podkeeper_${name} STATIC ${sources})
endfunction()

# TARGET [HEADER...]: most of a file's compile time goes on the libraries' headers and templates. So the headers are
# precompiled, and the files are compiled in batches, for which their private names must differ. This is not for `base`
# or `runtime`, from which the shim links single objects.
function(compile_in_batches target)
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <deque> <filesystem> <functional> <map> <memory>
    <optional> <ranges> <set> <string> <unordered_map> <variant> <vector> <boost/json/value.hpp> <fmt/core.h> ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
endfunction()

foreach(folder base manifests runtime systemd shutdown api coordinator agent cli)
  add_subdirectory(${folder})
endforeach()
install(FILES CHANGELOG.md README.md DESTINATION share/doc/podkeeper)
install(DIRECTORY docs DESTINATION share/doc/podkeeper)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
