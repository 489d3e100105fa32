# `dtrace` is a link in a folder of its own, so that it shadows nothing until it is put on PATH.
set(dtrace_folder ${CMAKE_INSTALL_LIBEXECDIR}/unspool)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/unspool ${CMAKE_CURRENT_BINARY_DIR}/install)
file(CREATE_LINK ../../unspool ${PROJECT_BINARY_DIR}/libexec/unspool/dtrace SYMBOLIC)

file(RELATIVE_PATH dtrace_to_bin ${CMAKE_INSTALL_FULL_LIBEXECDIR}/unspool
     ${CMAKE_INSTALL_FULL_BINDIR})
file(CREATE_LINK ${dtrace_to_bin}/unspool ${CMAKE_CURRENT_BINARY_DIR}/install/dtrace SYMBOLIC)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/install/ DESTINATION ${dtrace_folder})
