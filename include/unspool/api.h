/* What every header of libunspool shares. */
#ifndef UNSPOOL_API_H
#define UNSPOOL_API_H

#ifdef __cplusplus
#define USP_API extern "C" __attribute__((visibility("default")))
#else
#define USP_API extern __attribute__((visibility("default")))
#endif

/* The version of the library that is running, such as "0.1.0". */
USP_API const char *usp_version(void);

#endif
