# The library as it is built for macOS, linked against a stand-in for that system.
function(find_darwin_sources result)
  set(unspool_os darwin)
  set(folders sys fxt trace probe)
  list(TRANSFORM folders REPLACE ".+" "../../lib/\\0/*.c")
  find_sources(sources ${folders} ../../lib/compat/usdt*.c darwin/*.c)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

find_darwin_sources(darwin_sources)
add_executable(darwin-cases ${darwin_sources})
target_include_directories(darwin-cases PRIVATE darwin/include ${PROJECT_SOURCE_DIR}/lib
                           ${PROJECT_SOURCE_DIR}/include)
target_compile_options(darwin-cases PRIVATE -includelibsystem.h)
target_link_libraries(darwin-cases PRIVATE Threads::Threads -Wl,--wrap=openat,--wrap=ioctl)

# For the test that builds the same program for arm64.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/darwin-sources.txt "${darwin_sources}")

# Never built. It tells the linter how to parse the program that runs on a Mac.
add_library(macos-subject OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/scripts/macos/subject.c)
target_include_directories(macos-subject PRIVATE ${PROJECT_SOURCE_DIR}/lib
                           ${PROJECT_SOURCE_DIR}/include)
