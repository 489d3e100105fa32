if(APPLE)
  # Makes the system's headers name read$NOCANCEL and its kin, which are no cancellation points.
  target_compile_definitions(unspool-objects PRIVATE __DARWIN_NON_CANCELABLE=1)
  # Needed for @rpath names. CMake sets it only if it can ask a Mac for its version.
  set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
endif()
