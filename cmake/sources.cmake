# Sources are found, not listed, so that a new runtime, engine or export is one new file.
# A file whose name has a part such as linux, darwin, x86_64 or aarch64 is built only there.

string(TOLOWER "${CMAKE_SYSTEM_NAME}" unspool_os)
string(REGEX REPLACE "^arm64$" "aarch64" unspool_arch "${CMAKE_SYSTEM_PROCESSOR}")

function(find_sources result)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set(elsewhere linux darwin x86_64 aarch64)
  list(REMOVE_ITEM elsewhere ${unspool_os} ${unspool_arch})
  list(JOIN elsewhere "|" elsewhere)
  list(FILTER sources EXCLUDE REGEX "(^|[/_])(${elsewhere})[/_.]")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
