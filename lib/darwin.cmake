if(APPLE)
  # Makes the system's headers name read$NOCANCEL and its kin, which are no cancellation points.
  target_compile_definitions(unspool-objects PRIVATE __DARWIN_NON_CANCELABLE=1)
endif()
