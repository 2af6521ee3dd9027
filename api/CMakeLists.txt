podkeeper_library(api *.cpp)
compile_in_batches(podkeeper_api)
target_link_libraries(podkeeper_api PUBLIC podkeeper_manifests PRIVATE fmt::fmt OpenSSL::SSL)
