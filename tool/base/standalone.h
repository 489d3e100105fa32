/*
 * Whether this is the command as a single file, which is linked statically and can load no library.
 * tool/standalone.cmake compiles the files that include this a second time.
 */
#pragma once

#ifndef IS_STANDALONE
#define IS_STANDALONE 0
#endif
