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
