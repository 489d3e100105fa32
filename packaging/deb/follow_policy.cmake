# Changes the files that CPack has staged into what Debian's policy asks for.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
set(doc ${share}/doc/unspool)

configure_file(${CPACK_RESOURCE_FILE_LICENSE} ${doc}/copyright COPYONLY NO_SOURCE_PERMISSIONS)
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${doc}/changelog "unspool (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
                            "  * Release ${CPACK_PACKAGE_VERSION}.\n\n"
                            " -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
file(GLOB pages ${share}/man/*/*)
execute_process(COMMAND gzip -9n ${doc}/changelog ${pages} COMMAND_ERROR_IS_FATAL ANY)

# Debian's zsh looks in site-functions only under /usr/local.
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
