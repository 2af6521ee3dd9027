podkeeper_library(api
  address.cpp certificates.cpp connection.cpp etcd_settings.cpp http.cpp http_client.cpp http_get.cpp http_server.cpp
  join_token.cpp protobuf.cpp stream.cpp tables.cpp tls.cpp websocket.cpp)
target_link_libraries(podkeeper_api PUBLIC podkeeper_manifests PRIVATE fmt::fmt OpenSSL::SSL)
