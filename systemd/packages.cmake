# The .deb, the .rpm and the tarball. All three hold the same programs.
set(CPACK_GENERATOR DEB RPM TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "podkeeper maintainers")
set(CPACK_PACKAGE_VENDOR "podkeeper maintainers")
set(CPACK_PACKAGE_DESCRIPTION "podkeeper runs the Pod manifests in a directory as process groups under cgroups.
When the machine powers off, it holds the shutdown while they stop, lowest priority first.")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/finish_package.cmake)
set(CPACK_PODKEEPER_SYSROOT "${CMAKE_SYSROOT}")
string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 architecture ${architecture})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
# dpkg-shlibdeps would name the versions on the machine that builds. tests/guest/package_contents_test.cpp holds the
# programs to these. Where libssl3 is called libssl3t64, that package provides the old name.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, libc6 (>= 2.34), libgcc-s1, libmnl0, libsqlite3-0, \
libssl3 (>= 3.0.0), libsystemd0 (>= 249), nftables, systemd")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, crun, curl, default-dbus-system-bus | dbus-system-bus, rsync, \
skopeo, tzdata, umoci")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "restic, wireguard-go")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(file conffiles postinst postrm prerm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/deb/${file})
endforeach()

# rpmbuild adds the libraries itself, by the names and symbol versions in the programs.
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_REQUIRES "nftables, systemd")
set(CPACK_RPM_PACKAGE_REQUIRES_POST systemd)
set(CPACK_RPM_PACKAGE_REQUIRES_PREUN systemd)
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none
%define __os_install_post %{nil}
Recommends: ca-certificates, crun, curl, dbus, rsync, skopeo, tzdata, umoci
Suggests: restic, wireguard-go")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${CMAKE_CURRENT_LIST_DIR}/rpm/post)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_LIST_DIR}/rpm/preun)
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_LIST_DIR}/rpm/postun)
set(CPACK_RPM_USER_FILELIST "%config(noreplace) /etc/podkeeper/config.yaml"
  "%config(noreplace) /etc/needrestart/conf.d/podkeeper.conf")
# Folders that the system's own packages own.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/systemd /usr/lib/systemd/system /usr/lib/sysusers.d /usr/libexec
  /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/man /usr/share/man/man1)

set(CPACK_PACKAGE_FILE_NAME podkeeper-${PROJECT_VERSION}-linux-${architecture})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/tarball/prefix.cmake)
include(CPack)
