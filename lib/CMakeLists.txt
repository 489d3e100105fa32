find_sources(sources *.c sys/*.[cS] fxt/*.c trace/*.[cS] probe/*.[cS] jit/*.c)
add_library(unspool-objects OBJECT ${sources})
target_include_directories(unspool-objects PRIVATE . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(unspool-objects PRIVATE UNSPOOL_VERSION="${PROJECT_VERSION}")
set_target_properties(unspool-objects PROPERTIES
                      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(unspool SHARED $<TARGET_OBJECTS:unspool-objects>)
add_library(unspool-static STATIC $<TARGET_OBJECTS:unspool-objects>)
set_target_properties(unspool PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(unspool-static PROPERTIES OUTPUT_NAME unspool)
if(NOT APPLE)
  # Never unloaded: fork handlers and thread destructors point into it.
  target_link_options(unspool PRIVATE -Wl,-z,nodelete,-z,now
                      -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libunspool.map)
endif()
foreach(library unspool unspool-static)
  add_library(unspool::${library} ALIAS ${library})
  target_link_libraries(${library} PRIVATE -pthread ${CMAKE_DL_LIBS})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

install(TARGETS unspool unspool-static EXPORT unspool)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/unspool TYPE INCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(unspool-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT unspool NAMESPACE unspool:: FILE unspool-config.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)

file(RELATIVE_PATH pc_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
configure_file(unspool.pc.in unspool.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include_parts()
