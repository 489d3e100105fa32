foreach(library usdt usdt-static)
  add_executable(${library}-user usdt_user.c)
  target_include_directories(${library}-user PRIVATE ${PROJECT_SOURCE_DIR}/lib/compat
                             ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library}-user PRIVATE ${library})
endforeach()
