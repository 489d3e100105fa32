# Never built. It tells the linter how to parse the sources for other processors.
file(GLOB sdt_processors CONFIGURE_DEPENDS probe/sdt_linux_*.c)
add_library(sdt-processors OBJECT EXCLUDE_FROM_ALL ${sdt_processors})
target_include_directories(sdt-processors PRIVATE . ${PROJECT_SOURCE_DIR}/include)

# The drop-in libstapsdt has a folder to itself, so that it shadows the real one only when asked.
if(NOT APPLE)
  add_library(stapsdt SHARED compat/stapsdt_linux.c)
  target_include_directories(stapsdt PRIVATE .)
  target_link_libraries(stapsdt PRIVATE unspool -pthread)
  set_target_properties(stapsdt PROPERTIES SOVERSION 0 C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY compat INSTALL_RPATH "$ORIGIN/../..")
  install(TARGETS stapsdt DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool/compat)
  install(FILES compat/libstapsdt.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/unspool/compat)
endif()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/bindings/ DESTINATION ${CMAKE_INSTALL_DATADIR}/unspool
        PATTERN __pycache__ EXCLUDE PATTERN Manifest.toml EXCLUDE)
