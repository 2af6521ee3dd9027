file(READ schema.txt SCHEMA_TEXT)
configure_file(schema_text.cpp.in schema_text.cpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema.txt)

podkeeper_library(manifests *.cpp)
target_sources(podkeeper_manifests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/schema_text.cpp)
compile_in_batches(podkeeper_manifests)
target_link_libraries(podkeeper_manifests PUBLIC podkeeper_base PRIVATE yaml-cpp)
install(DIRECTORY examples DESTINATION share/doc/podkeeper)
