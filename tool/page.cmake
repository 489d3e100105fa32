# Joins the page's files into one, which views/html.c embeds. The modules lose their imports and
# share one scope, with main.js last.
function(build_page output)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/views/page)
  file(GLOB modules CONFIGURE_DEPENDS ${folder}/*.js)
  list(REMOVE_ITEM modules ${folder}/main.js)
  list(APPEND modules ${folder}/main.js)
  foreach(module ${modules})
    file(READ ${module} text)
    string(REGEX REPLACE "(^|\n)import [^;]*;" "" text "${text}")
    string(APPEND script "${text}")
  endforeach()
  file(READ ${folder}/page.css style)
  configure_file(${folder}/page.html ${output} @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules} ${folder}/page.css)
endfunction()

set(page ${CMAKE_CURRENT_BINARY_DIR}/generated/page.html)
build_page(${page})
set_source_files_properties(views/html.c PROPERTIES
                            COMPILE_DEFINITIONS PAGE_FILE="${page}" OBJECT_DEPENDS ${page})
