podkeeper_library(api
  http_get.cpp http_server.cpp stream.cpp)
target_link_libraries(podkeeper_api PUBLIC podkeeper_base PRIVATE fmt::fmt OpenSSL::SSL)
