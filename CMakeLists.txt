cmake_minimum_required(VERSION 3.21)
project(unspool VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Run-time USDT probes, spans and FXT traces")

# Inside another project, the defaults give libunspool and nothing else.
include(CMakeDependentOption)
cmake_dependent_option(UNSPOOL_BUILD_TOOL "Build the command as well as the library"
                       ${PROJECT_IS_TOP_LEVEL} "NOT APPLE" OFF)
cmake_dependent_option(UNSPOOL_BUILD_TESTS "Build the tests and benchmarks" OFF
                       UNSPOOL_BUILD_TOOL OFF)
option(UNSPOOL_BPF "Build the bpf engine, if clang and libbpf are installed" ON)
option(UNSPOOL_INSTALL "Install what is built" ${PROJECT_IS_TOP_LEVEL})
option(UNSPOOL_WERROR "Treat warnings as errors" OFF)
set(UNSPOOL_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
add_compile_definitions(_GNU_SOURCE UNSPOOL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wundef -Wformat=2 -Wno-missing-field-initializers
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(UNSPOOL_WERROR)
  add_compile_options(-Werror)
endif()
if(UNSPOOL_SANITIZE)
  add_compile_options(-fsanitize=${UNSPOOL_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${UNSPOOL_SANITIZE})
endif()

if(APPLE)
  # Needed for @rpath names. CMake sets it only if it can ask a Mac for its version.
  set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
endif()

include(GNUInstallDirs)
include(cmake/sources.cmake)
if(unspool_arch STREQUAL aarch64)
  add_compile_options(-fsigned-char) # as it is on every other machine that this is built for
endif()

add_subdirectory(lib)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(lib/compat)
endif()
if(UNSPOOL_BUILD_TOOL)
  enable_language(ASM)
  find_package(PkgConfig REQUIRED)
  add_subdirectory(lib/alloc)
  add_subdirectory(tool)
  add_subdirectory(examples)
endif()
if(UNSPOOL_BUILD_TESTS)
  enable_language(CXX)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  include(cmake/lint.cmake)
endif()
if(UNSPOOL_INSTALL)
  add_subdirectory(packaging)
endif()
