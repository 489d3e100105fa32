# Cross-compiles the library for macOS with zig, which carries that system's C headers:
#   cmake -S . -B build-macos --toolchain cmake/zig-macos.cmake
# Add -DCMAKE_SYSTEM_PROCESSOR=x86_64 for Intel. It also needs LLVM's ar and install-name-tool.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 20.1.0) # the kernel of macOS 11
set(CMAKE_SYSTEM_PROCESSOR aarch64 CACHE STRING "aarch64 or x86_64")
set(UNSPOOL_BUILD_TOOL OFF CACHE BOOL "The command is for Linux")
find_program(ZIG zig REQUIRED)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_SYSTEM_PROCESSOR ZIG)

set(CMAKE_C_COMPILER ${ZIG} cc -target ${CMAKE_SYSTEM_PROCESSOR}-macos.11.0)
set(CMAKE_ASM_COMPILER ${CMAKE_C_COMPILER})
find_program(CMAKE_AR llvm-ar REQUIRED)
find_program(CMAKE_RANLIB llvm-ranlib REQUIRED)
find_program(CMAKE_INSTALL_NAME_TOOL NAMES llvm-install-name-tool llvm-install-name-tool-14 REQUIRED)
