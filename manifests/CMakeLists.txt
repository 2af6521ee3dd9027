file(READ schema/schema.txt SCHEMA_TEXT)
configure_file(schema/schema_text.cpp.in schema_text.cpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema/schema.txt)

podkeeper_library(manifests values yaml schema validation columns kinds objects)
target_sources(podkeeper_manifests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/schema_text.cpp)
target_link_libraries(podkeeper_manifests PUBLIC podkeeper_base PRIVATE ${yaml_cpp})
install(DIRECTORY addons examples DESTINATION share/doc/podkeeper)
