# libusdt is a static library that bindings link with a bare -lusdt, so the drop-in carries the whole
# of libunspool. The shared one is for foreign-function interfaces, and is installed without the
# link by which -lusdt would find it.
find_sources(usdt_sources compat/usdt*.c)
add_library(usdt-objects OBJECT ${usdt_sources})
target_include_directories(usdt-objects PRIVATE . ${PROJECT_SOURCE_DIR}/include)
set_target_properties(usdt-objects PROPERTIES
                      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(usdt-static STATIC $<TARGET_OBJECTS:usdt-objects> $<TARGET_OBJECTS:unspool-objects>)
target_link_libraries(usdt-static PRIVATE -pthread ${CMAKE_DL_LIBS})
add_library(usdt SHARED $<TARGET_OBJECTS:usdt-objects>)
target_link_libraries(usdt PRIVATE unspool-static)
if(NOT APPLE)
  target_link_options(usdt PRIVATE -Wl,-z,nodelete,-z,now,--exclude-libs,ALL)
endif()
set_target_properties(usdt usdt-static PROPERTIES OUTPUT_NAME usdt SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY compat ARCHIVE_OUTPUT_DIRECTORY compat)

install(TARGETS usdt-static DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool/compat)
install(TARGETS usdt LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool/compat NAMELINK_SKIP)
install(FILES compat/usdt.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/unspool/compat)
