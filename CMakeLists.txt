cmake_minimum_required(VERSION 3.20)
project(unspool VERSION 0.1.0 LANGUAGES C ASM
        DESCRIPTION "Run-time USDT probes, spans and FXT traces")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
include(CMakeDependentOption)
cmake_dependent_option(UNSPOOL_BUILD_TOOL "Build the command as well as the library" ${top_level}
                       "NOT APPLE" OFF)
option(UNSPOOL_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(UNSPOOL_WERROR "Treat warnings as errors" OFF)
set(UNSPOOL_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)
include(cmake/sources.cmake)
find_package(Threads REQUIRED)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wundef -Wformat=2 -Wno-missing-field-initializers
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(UNSPOOL_WERROR)
  add_compile_options(-Werror)
endif()
if(UNSPOOL_SANITIZE)
  add_compile_options(-fsanitize=${UNSPOOL_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${UNSPOOL_SANITIZE})
endif()

# What the linter needs before it can parse the sources.
add_custom_target(generated-sources)

add_subdirectory(lib)
if(UNSPOOL_BUILD_TOOL)
  add_subdirectory(tool)
  add_subdirectory(examples)
endif()
if(UNSPOOL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
