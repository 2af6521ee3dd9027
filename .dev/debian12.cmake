# A toolchain file: GCC 12 with the headers and libraries of Debian 12 in CMAKE_SYSROOT, for CMAKE_SYSTEM_PROCESSOR.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_SYSROOT CMAKE_SYSTEM_PROCESSOR)
set(triplet ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
set(CMAKE_CXX_COMPILER ${triplet}-g++-12)
set(CMAKE_LIBRARY_ARCHITECTURE ${triplet})

# Debian's compilers search their own C and C++ libraries before a sysroot, and on Debian 13 those are too new.
set(usr ${CMAKE_SYSROOT}/usr)
set(gcc ${usr}/lib/gcc/${triplet}/12)
set(CMAKE_CXX_FLAGS_INIT "-nostdinc -Wno-psabi")
foreach(folder ${usr}/include/c++/12 ${usr}/include/${triplet}/c++/12 ${gcc}/include ${usr}/include/${triplet} ${usr}/include)
  string(APPEND CMAKE_CXX_FLAGS_INIT " -isystem ${folder}")
endforeach()
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B${gcc} -B${usr}/lib/${triplet}")

foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_LIBDIR} ${usr}/lib/${triplet}/pkgconfig:${usr}/share/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
