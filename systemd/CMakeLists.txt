podkeeper_library(systemd .)
target_link_libraries(podkeeper_systemd PUBLIC podkeeper_base PkgConfig::libsystemd)

configure_file(install_host_files.cmake.in install_host_files.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install_host_files.cmake)
install(FILES zz-podkeeper.conf DESTINATION lib/systemd/logind.conf.d)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME podkeeper.conf)

include(packages.cmake)
