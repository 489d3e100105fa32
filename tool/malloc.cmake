# The command carries a copy of the library that --alloc preloads, for when it is moved on its own.
set(image ${PROJECT_BINARY_DIR}/lib/unspool/libunspool-malloc.so)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
add_dependencies(unspool-core unspool-malloc)
set_source_files_properties(capture/malloc/library.c PROPERTIES OBJECT_DEPENDS ${image}
                            COMPILE_DEFINITIONS "IMAGE_FILE=\"${image}\";BIN_TO_LIB=\"${bin_to_lib}\"")
