# The command as one static file, which only `--target standalone` builds. Debian has no static
# Zydis, and its libmicrohttpd needs GnuTLS, so those two come from its source packages.
set(UNSPOOL_SOURCES $ENV{UNSPOOL_TOOLS}/sources CACHE PATH "Has the folders zydis and libmicrohttpd")
file(GLOB has_sources CONFIGURE_DEPENDS ${UNSPOOL_SOURCES}/libmicrohttpd/configure)
if(NOT has_sources OR NOT EXISTS ${UNSPOOL_SOURCES}/zydis)
  return()
endif()

include(ExternalProject)
set(httpd ${CMAKE_CURRENT_BINARY_DIR}/httpd)
set(httpd_library ${httpd}/src/microhttpd/.libs/libmicrohttpd.a)
ExternalProject_Add(standalone-httpd EXCLUDE_FROM_ALL ON
                    SOURCE_DIR ${UNSPOOL_SOURCES}/libmicrohttpd BINARY_DIR ${httpd}
                    CONFIGURE_COMMAND <SOURCE_DIR>/configure --quiet --host=${unspool_arch}-linux-gnu
                                      --disable-shared --with-pic --disable-https --disable-curl
                                      --disable-bauth --disable-dauth --disable-postprocessor
                                      --disable-httpupgrade --disable-dependency-tracking
                                      CC=${CMAKE_C_COMPILER} "CFLAGS=-O2 ${CMAKE_C_FLAGS}"
                    BUILD_COMMAND make -s V=0 -C src/microhttpd libmicrohttpd.la
                    BUILD_BYPRODUCTS ${httpd_library} INSTALL_COMMAND "")

# These objects take the place of the libraries' own.
set(differing)
foreach(source ${sources} cli/main.c)
  file(STRINGS ${source} asks REGEX "^#include \"base/standalone.h\"")
  if(asks)
    list(APPEND differing ${source})
  endif()
endforeach()
add_executable(standalone EXCLUDE_FROM_ALL ${differing})
add_dependencies(standalone unspool-verbs standalone-httpd)
target_compile_definitions(standalone PRIVATE IS_STANDALONE=1)
target_include_directories(standalone PRIVATE $<TARGET_PROPERTY:unspool-core,INCLUDE_DIRECTORIES>)
set_target_properties(standalone PROPERTIES EXPORT_COMPILE_COMMANDS OFF
                      OUTPUT_NAME unspool-${PROJECT_VERSION}-linux-${unspool_arch}
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standalone)
target_link_libraries(standalone PRIVATE $<TARGET_FILE:unspool-verbs> $<TARGET_FILE:unspool-core>
                      unspool-static ${httpd_library} ${IBERTY} ${LIBBPF_STATIC_LDFLAGS}
                      ${LINKED_STATIC_LDFLAGS})
# Nothing defines what dlopen is wrapped with, so a call of it fails to link. glibc warns of
# getpwuid and its kin, which are in a part of GLib that the command never calls.
target_link_options(standalone PRIVATE -static-pie -s -Wl,--wrap=dlopen
                    -Wl,-Map=${PROJECT_BINARY_DIR}/standalone/link.map)

if(unspool_arch STREQUAL x86_64)
  set(decoder Decoder.c DecoderData.c Register.c SharedData.c)
  list(TRANSFORM decoder PREPEND ${UNSPOOL_SOURCES}/zydis/src/)
  add_library(standalone-zydis STATIC EXCLUDE_FROM_ALL ${decoder})
  target_include_directories(standalone-zydis PRIVATE ${UNSPOOL_SOURCES}/zydis/include
                             ${UNSPOOL_SOURCES}/zydis/src)
  target_compile_options(standalone-zydis PRIVATE -w -g0)
  set_target_properties(standalone-zydis PROPERTIES EXPORT_COMPILE_COMMANDS OFF
                        OUTPUT_NAME zydis)
  target_link_libraries(standalone PRIVATE standalone-zydis)
endif()
