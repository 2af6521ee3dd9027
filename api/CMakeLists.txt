podkeeper_library(api http_get.cpp stream.cpp)
target_link_libraries(podkeeper_api PUBLIC podkeeper_base PRIVATE fmt::fmt OpenSSL::SSL)
