install(TARGETS unspool-command)
install(TARGETS unspool-malloc DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool)

set(dtrace ${CMAKE_CURRENT_BINARY_DIR}/dtrace)
file(RELATIVE_PATH dtrace_to_bin ${CMAKE_INSTALL_FULL_LIBEXECDIR}/unspool
     ${CMAKE_INSTALL_FULL_BINDIR})
file(CREATE_LINK ${dtrace_to_bin}/unspool ${dtrace} SYMBOLIC)
install(FILES ${dtrace} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/unspool)

# unspool(1), and a page for each verb.
set(man1 ${CMAKE_CURRENT_BINARY_DIR}/man1)
file(MAKE_DIRECTORY ${man1})
add_executable(write-pages man/write_pages.c)
target_link_libraries(write-pages PRIVATE unspool-verbs)
add_custom_command(OUTPUT ${man1}/unspool.1 DEPENDS write-pages man/unspool.1.in
                   COMMAND write-pages ${CMAKE_CURRENT_SOURCE_DIR}/man/unspool.1.in ${man1})
add_custom_target(unspool-command-manual ALL DEPENDS ${man1}/unspool.1)
install(DIRECTORY ${man1} TYPE MAN)

install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
# systemd looks in lib, whatever the system calls its folder of libraries.
install(FILES ../examples/unspool@.service DESTINATION lib/systemd/system)

set(share ${CMAKE_INSTALL_DATADIR})
install(FILES completions/unspool.bash DESTINATION ${share}/bash-completion/completions RENAME unspool)
install(FILES completions/unspool.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES completions/unspool.zsh DESTINATION ${share}/zsh/site-functions RENAME _unspool)
