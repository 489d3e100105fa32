install(TARGETS unspool unspool-static EXPORT unspool)
install(DIRECTORY ../include/unspool TYPE INCLUDE)
install(DIRECTORY ../bindings/ DESTINATION ${CMAKE_INSTALL_DATADIR}/unspool
        REGEX "/(__pycache__|Manifest.toml|setup.py|build|.*\\.egg-info)$" EXCLUDE)

# For find_package(unspool).
include(CMakePackageConfigHelpers)
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)
write_basic_package_version_file(unspool-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT unspool NAMESPACE unspool:: FILE unspool-config.cmake DESTINATION ${config_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool-config-version.cmake DESTINATION ${config_folder})

# For pkg-config.
set(pc_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_to_prefix ${pc_folder} ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH pc_to_include ${pc_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl_flags)
configure_file(unspool.pc.in unspool.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The drop-ins. The shared libusdt goes without the link by which -lusdt would prefer it.
set(compat_libraries ${CMAKE_INSTALL_LIBDIR}/unspool/compat)
set(compat_headers ${CMAKE_INSTALL_INCLUDEDIR}/unspool/compat)
if(TARGET usdt)
  install(TARGETS usdt-static DESTINATION ${compat_libraries})
  install(TARGETS usdt LIBRARY DESTINATION ${compat_libraries} NAMELINK_SKIP)
  install(FILES ../lib/compat/usdt.h DESTINATION ${compat_headers})
endif()
if(TARGET stapsdt)
  install(TARGETS stapsdt DESTINATION ${compat_libraries})
  install(FILES ../lib/compat/libstapsdt.h DESTINATION ${compat_headers})
endif()

# libunspool(3), which `man` also finds under the name of each function.
file(GLOB headers CONFIGURE_DEPENDS ../include/unspool/*.h)
set(man3 ${CMAKE_CURRENT_BINARY_DIR}/man3)
add_custom_command(OUTPUT ${man3}/libunspool.3 DEPENDS ${headers} man/headers.awk man/libunspool.3.in
                   COMMAND awk -f man/headers.awk -v version=${PROJECT_VERSION} ${headers}
                           man/libunspool.3.in > ${man3}/libunspool.3
                   WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(unspool-library-manual ALL DEPENDS ${man3}/libunspool.3)
file(READ ../lib/libunspool.map symbols)
string(REGEX MATCHALL "usp_[a-z_]+" symbols "${symbols}")
foreach(symbol ${symbols})
  file(CONFIGURE OUTPUT ${man3}/${symbol}.3 CONTENT ".so man3/libunspool.3\n")
endforeach()
install(DIRECTORY ${man3} TYPE MAN)
