# libunspool, shared and static. It may depend on nothing but libc.
find_sources(sources *.c sys/*.c fxt/*.c trace/*.c probe/*.c jit/*.c)
add_library(unspool-objects OBJECT ${sources})
target_include_directories(unspool-objects PRIVATE . ${PROJECT_SOURCE_DIR}/include)
set_target_properties(unspool-objects PROPERTIES
                      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(unspool SHARED $<TARGET_OBJECTS:unspool-objects>)
add_library(unspool-static STATIC $<TARGET_OBJECTS:unspool-objects>)
set_target_properties(unspool PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(unspool-static PROPERTIES OUTPUT_NAME unspool)
foreach(library unspool unspool-static)
  add_library(unspool::${library} ALIAS ${library})
  target_link_libraries(${library} PRIVATE -pthread ${CMAKE_DL_LIBS})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

if(APPLE)
  # Makes the system's headers name read$NOCANCEL and its kin, which are no cancellation points.
  target_compile_definitions(unspool-objects PRIVATE __DARWIN_NON_CANCELABLE=1)
else()
  # Never unloaded: fork handlers and thread destructors point into it.
  set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/libunspool.map)
  target_link_options(unspool PRIVATE -Wl,-z,nodelete,-z,now -Wl,--version-script=${symbols})
  set_target_properties(unspool PROPERTIES LINK_DEPENDS ${symbols})
endif()
