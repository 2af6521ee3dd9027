# CPack reads this for each format. The tarball goes under /usr/local, where no package manager writes.
if(CPACK_GENERATOR STREQUAL TGZ)
  set(CPACK_SET_DESTDIR ON)
  set(CPACK_INSTALL_PREFIX /usr/local)
endif()
