# CPack runs this for each format, on the installed files, before it packs them.
set(root ${CPACK_TEMPORARY_DIRECTORY})
set(share ${root}/usr/share)
if(CPACK_GENERATOR STREQUAL TGZ)
  set(share ${root}/usr/local/share)
  file(COPY ${CMAKE_CURRENT_LIST_DIR}/tarball/install DESTINATION ${root})
elseif(CPACK_GENERATOR STREQUAL DEB)
  # Debian's zsh looks there, and no other does.
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
  # As a conffile, it would stop every upgrade with a question on a machine that has a setting. postinst copies it.
  file(MAKE_DIRECTORY ${share}/podkeeper)
  file(RENAME ${root}/etc/podkeeper/config.yaml ${share}/podkeeper/config.yaml)
  file(CHMOD ${share}/podkeeper/config.yaml PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
endif()
execute_process(COMMAND gzip -9n ${share}/man/man1/podkeeper.1 COMMAND_ERROR_IS_FATAL ANY)

# The notices of the code that is linked in, as NAME=PACKAGE. The shim and the reaper are static, hence the last two.
set(linked_in Abseil=libabsl-dev
  Boost=libboost1.81-dev CLI11=libcli11-dev fmt=libfmt-dev ldns=libldns-dev protozero=libprotozero-dev
  spdlog=libspdlog-dev utfcpp=libutfcpp-dev yaml-cpp=libyaml-cpp-dev zlib=zlib1g-dev glibc=libc6-dev
  GCC=libstdc++-12-dev)
set(notices ${share}/doc/podkeeper/notices)
set(index "podkeeper's programs contain code of these libraries, as Debian 12 ships them. Each one's file here is the \
copyright\nfile of its package. The licences that those files name under /usr/share/common-licenses are in \
common-licenses.\nOn Debian 12, `apt-get source PACKAGE` fetches a library's source.\n\n")
file(MAKE_DIRECTORY ${notices}/common-licenses)
foreach(library ${linked_in})
  string(REPLACE = ";" library ${library})
  list(POP_FRONT library name package)
  set(copyright ${CPACK_PODKEEPER_SYSROOT}/usr/share/doc/${package}/copyright)
  if(NOT EXISTS ${copyright})
    message(FATAL_ERROR "${copyright} is missing. Packages are built against Debian 12's libraries: run ./dev package")
  endif()
  file(READ ${copyright} text)
  file(WRITE ${notices}/${name} "${text}")
  string(APPEND index "${name}: ${package}\n")
  string(REGEX MATCHALL "/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]" licences "${text}")
  foreach(licence ${licences})
    cmake_path(GET licence FILENAME licence_name)
    file(COPY_FILE ${licence} ${notices}/common-licenses/${licence_name})
  endforeach()
endforeach()
file(WRITE ${notices}/README "${index}")
