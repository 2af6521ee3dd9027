podkeeper_library(api net http kube node)
target_link_libraries(podkeeper_api PUBLIC podkeeper_manifests PRIVATE OpenSSL::SSL)
