# The drop-ins have a folder to themselves, so that they shadow the real libraries only when asked.
include_directories(.. ${PROJECT_SOURCE_DIR}/include)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

# libusdt is a static library that bindings link with a bare -lusdt, so the drop-in carries the
# whole of libunspool. The shared one is for foreign-function interfaces.
find_sources(sources usdt*.c)
add_library(usdt-objects OBJECT ${sources})
add_library(usdt-static STATIC $<TARGET_OBJECTS:usdt-objects> $<TARGET_OBJECTS:unspool-objects>)
target_link_libraries(usdt-static PRIVATE -pthread ${CMAKE_DL_LIBS})
add_library(usdt SHARED $<TARGET_OBJECTS:usdt-objects>)
target_link_libraries(usdt PRIVATE unspool-static)
set_target_properties(usdt usdt-static PROPERTIES OUTPUT_NAME usdt SOVERSION 0)

if(NOT APPLE)
  target_link_options(usdt PRIVATE -Wl,-z,nodelete,-z,now,--exclude-libs,ALL)

  add_library(stapsdt SHARED stapsdt_linux.c)
  target_link_libraries(stapsdt PRIVATE unspool -pthread)
  set_target_properties(stapsdt PROPERTIES SOVERSION 0 INSTALL_RPATH "$ORIGIN/../..")
endif()
