# Builds for arm64 on another machine, against the packages that ./dev unpacks for its `cross` step.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)

# Remembered, since the build may run CMake again in another environment.
set(UNSPOOL_ARM64_ROOT $ENV{UNSPOOL_TOOLS}/arm64 CACHE PATH "Debian's arm64 packages, unpacked")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES UNSPOOL_ARM64_ROOT)
set(CMAKE_SYSROOT ${UNSPOOL_ARM64_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
    ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# For the program that writes the man pages.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${CMAKE_SYSROOT})
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
