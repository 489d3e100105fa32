# One .deb of everything, which `cpack` makes in any build folder. `./dev package` runs it.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/follow_policy.cmake)
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler and tracer for code that is generated at run time")
set(CPACK_PACKAGE_DESCRIPTION [[
unspool records whole call stacks from native code, Julia, Java, Node, .NET,
Python and LLVM's JITs, with no flags, no root and no rebuild.

The package also has libunspool and its headers, with which a program defines
USDT probes while it runs, emits spans and announces its generated code.]])

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
if(UNSPOOL_ARM64_ROOT)
  set(CPACK_UNSPOOL_ROOT ${UNSPOOL_ARM64_ROOT})
  set(CPACK_UNSPOOL_READELF ${CMAKE_READELF})
  list(APPEND CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/cross_depends.cmake)
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
# dpkg-shlibdeps cannot see what dlopen() loads, for --push, debuginfod and view.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4, libdebuginfod1, libmicrohttpd12")
# `unspool dtrace` runs the C preprocessor, and for some objects the compiler.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gcc, libc6-dbg")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/shlibs
                                       ${CMAKE_CURRENT_LIST_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
