# What is installed, and where. Nothing in it names the prefix, so an installation can be moved.
include(library.cmake)
if(UNSPOOL_BUILD_TOOL)
  include(command.cmake)
  include(deb/package.cmake)
endif()
