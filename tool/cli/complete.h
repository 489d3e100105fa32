/*
 * `unspool --complete WORD...`, which the scripts in packaging/completions/ call with the words
 * after "unspool", up to the one being typed. The first line says what belongs there:
 *
 *     words          one of the lines that follow, each a word and perhaps a tab and its meaning
 *     files, folders, pids
 *     command N      a word of another command, which begins after N of the words
 *
 * If the last word is --option=VALUE, the answer is about VALUE.
 */
#pragma once

void complete(int count, char **words);
