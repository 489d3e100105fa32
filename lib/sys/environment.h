/* The environment, which the library obeys only as far as it can trust it. */
#pragma once

/* As getenv(), but NULL in a program that has more privilege than whoever started it. */
const char *usp_sys_getenv(const char *name);
