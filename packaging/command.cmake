install(TARGETS unspool-command)

set(dtrace ${CMAKE_CURRENT_BINARY_DIR}/dtrace)
file(RELATIVE_PATH dtrace_to_bin ${CMAKE_INSTALL_FULL_LIBEXECDIR}/unspool ${CMAKE_INSTALL_FULL_BINDIR})
file(CREATE_LINK ${dtrace_to_bin}/unspool ${dtrace} SYMBOLIC)
install(FILES ${dtrace} DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/unspool)
