# Compiles each folder's .proto files; "folder/name.pb-c.h" includes the result.
find_program(PROTOC_C protoc-c REQUIRED)
file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.proto)
list(TRANSFORM protos REPLACE "proto$" "pb-c.c" OUTPUT_VARIABLE generated)
list(TRANSFORM generated PREPEND generated/)
list(TRANSFORM generated REPLACE "c$" "h" OUTPUT_VARIABLE headers)
add_custom_command(OUTPUT ${generated} ${headers} DEPENDS ${protos}
                   COMMAND ${CMAKE_COMMAND} -E make_directory generated
                   COMMAND ${PROTOC_C} -I ${CMAKE_CURRENT_SOURCE_DIR} --c_out=generated ${protos})
# A target of its own, because the linter needs the headers and nothing else.
add_custom_target(generated-sources DEPENDS ${generated})
add_dependencies(unspool-core generated-sources)
target_sources(unspool-core PRIVATE ${generated})
target_include_directories(unspool-core SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)
