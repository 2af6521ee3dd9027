cmake_minimum_required(VERSION 3.25)
project(podkeeper VERSION 0.2.0 LANGUAGES CXX
  DESCRIPTION "Runs Kubernetes pods as Linux processes, and stops them by priority at shutdown")

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(PODKEEPER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PODKEEPER_FUZZ "Build for libFuzzer; needs clang and PODKEEPER_SANITIZE" OFF)
set(PODKEEPER_BATCH 16 CACHE STRING "The most files to compile together; more take more memory, and slow an edit")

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
if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # CI uses GCC 12, and a warning that it cannot see must not stop a user's build. GCC 13 and 14 also take any reference
  # that a temporary's method returns for a dangling one.
  add_compile_options(-Wno-error -Wno-dangling-reference)
endif()
add_compile_options(-fPIE -fstack-protector-strong -ffunction-sections -fdata-sections)
# On Arm a char is unsigned by default. With this, the programs behave there as they do where most tests run.
add_compile_options(-fsigned-char)
# With its default heap, g++ spends a tenth of its time collecting its own garbage.
add_compile_options(-pipe --param=ggc-min-heapsize=524288)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-pie LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
if(PODKEEPER_SANITIZE)
  # The warnings are the ordinary build's to give: with the sanitizers' code in between, GCC finds false ones.
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -w)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PODKEEPER_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
elseif(PODKEEPER_SANITIZE)
  link_libraries(sanitizer_options)
  # As two shared libraries, only the first would heed its log_path.
  add_link_options(-static-libasan -static-libubsan)
endif()
include_directories(${PROJECT_SOURCE_DIR})

# At run time the programs need only libraries that every distribution has under one name. The others are linked in.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS filesystem json)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_library(ldns libldns.a REQUIRED)
find_library(yaml_cpp libyaml-cpp.a REQUIRED)
find_library(zlib libz.a REQUIRED)
# Abseil has cctz's time zones, and Debian has no archive of cctz itself.
foreach(part time time_zone civil_time int128)
  find_library(absl_${part} libabsl_${part}.a REQUIRED)
  list(APPEND time_zones ${absl_${part}})
endforeach()
pkg_check_modules(libmnl REQUIRED IMPORTED_TARGET libmnl)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)
# Debian has no archive of fmt or spdlog, so their code comes from their headers.
add_compile_definitions(FMT_HEADER_ONLY SPDLOG_FMT_EXTERNAL)

# Most of a file's compile time goes on the libraries' headers and templates. So those headers are precompiled once, and
# the files of a library are compiled together, in batches. The files' private names must therefore differ.
set(common_headers <algorithm> <chrono> <deque> <filesystem> <functional> <map> <memory> <optional> <ranges> <set>
  <string> <unordered_map> <variant> <vector> <boost/json/value.hpp> <fmt/core.h>)

# NAME HEADER...: a target whose precompiled headers others reuse.
function(precompile name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_precompile_headers(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE Boost::json)
endfunction()

# TARGET PATTERN...: adds the files that match, in batches of even size.
# CMake's own unity builds name their files by absolute paths, which would keep two clones from sharing a ccache.
function(add_batches target)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${ARGN})
  list(FILTER files EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM files REPLACE ".+" "#include \"\\0\"\n")
  list(LENGTH files left)
  while(left GREATER 0)
    math(EXPR count "${left} / ((${left} + ${PODKEEPER_BATCH} - 1) / ${PODKEEPER_BATCH})")
    list(SUBLIST files 0 ${count} batch)
    list(REMOVE_ITEM files ${batch})
    list(JOIN batch "" text)
    string(REGEX MATCH "[a-z0-9_/]+\\.cpp" first "${text}")
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/batches/${first} CONTENT "${text}")
    target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/batches/${first})
    math(EXPR left "${left} - ${count}")
  endwhile()
endfunction()

# NAME FOLDER...: the library podkeeper_NAME.
function(podkeeper_library name)
  add_library(podkeeper_${name} STATIC)
  list(TRANSFORM ARGN APPEND /*.cpp)
  add_batches(podkeeper_${name} ${ARGN})
  target_precompile_headers(podkeeper_${name} REUSE_FROM ${library_headers})
  target_link_libraries(podkeeper_${name} PRIVATE Boost::json)
endfunction()

# NAME FOLDER...: the same with one object a file, so that the shim can link just the few that it needs.
function(shim_library name)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(podkeeper_${name} STATIC ${sources})
endfunction()

# The shared libstdc++ would add 1.3 MiB to each daemon's resident memory. See also base/os/old_glibc.cpp.
function(link_own_libstdcxx program)
  target_link_options(${program} PRIVATE -static-libstdc++ LINKER:--undefined=arc4random)
endfunction()

precompile(headers ${common_headers})
set(library_headers headers)
foreach(folder base manifests runtime systemd shutdown api coordinator agent cli)
  add_subdirectory(${folder})
endforeach()
install(FILES CHANGELOG.md README.md DESTINATION share/doc/podkeeper)
install(DIRECTORY docs DESTINATION share/doc/podkeeper)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
