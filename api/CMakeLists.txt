find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
podkeeper_library(api net http kube node)
target_link_libraries(podkeeper_api PUBLIC podkeeper_manifests PRIVATE Boost::url OpenSSL::SSL ${zlib})
