file(READ schema.txt SCHEMA_TEXT)
configure_file(schema_text.cpp.in schema_text.cpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema.txt)

podkeeper_library(manifests
  capabilities.cpp conform.cpp failover.cpp field.cpp kinds.cpp manifest_file.cpp names.cpp patch.cpp quantity.cpp
  resources.cpp schema.cpp selector.cpp signals.cpp validate_container.cpp validate_data.cpp validate_environment.cpp
  validate_metadata.cpp validate_placement.cpp validate_pod.cpp validate_service.cpp validate_storage.cpp
  validate_volumes.cpp validate_workloads.cpp yaml_reader.cpp yaml_scalar.cpp yaml_text.cpp yaml_writer.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/schema_text.cpp)
target_link_libraries(podkeeper_manifests PUBLIC podkeeper_base PRIVATE yaml-cpp)
install(DIRECTORY examples DESTINATION share/doc/podkeeper)
