find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
add_custom_target(unit-tests)

# unit_test(NAME LIBRARY [SOURCE...]) builds NAME_test.c and registers it with ctest.
function(unit_test name library)
  add_executable(${name}_test ${name}_test.c ${ARGN})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_compile_options(${name}_test PRIVATE -Wno-unused-parameter)
  target_link_libraries(${name}_test PRIVATE ${library} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name}_test)
  add_dependencies(unit-tests ${name}_test)
endfunction()

include_parts()
