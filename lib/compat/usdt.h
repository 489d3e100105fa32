/* The interface of libusdt, served by libunspool on macOS and Linux, for x86-64 and arm64.
 *
 * Functions that return int give 0, or -1 with a message in usdt_errstr(). A provider and its
 * probes must not be changed, disabled or freed while another thread uses them.
 */
#ifndef UNSPOOL_COMPAT_USDT_H
#define UNSPOOL_COMPAT_USDT_H

#include <stdint.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define USDT_ARG_MAX 32

/* Bindings read these structures, so their layout is libusdt's. */

typedef struct usdt_probe {
    int (*isenabled_addr)(void); /* always says yes; ask usdt_is_enabled() */
    void *probe_addr;
} usdt_probe_t;

typedef struct usdt_probedef {
    const char *name;
    const char *function;
    size_t argc;
    char *types[USDT_ARG_MAX];
    struct usdt_probe *probe; /* NULL unless its provider is enabled */
    struct usdt_probedef *next;
    int refcnt;
} usdt_probedef_t;

typedef struct usdt_provider {
    const char *name;
    const char *module;
    usdt_probedef_t *probedefs;
    char *error;
    int enabled;
    void *file;
} usdt_provider_t;

usdt_provider_t *usdt_create_provider(const char *name, const char *module);
void usdt_provider_free(usdt_provider_t *provider);

/* A definition is freed once it has been released and its provider has been freed. */
usdt_probedef_t *usdt_create_probe(const char *func, const char *name, size_t argc,
                                   const char **types);
void usdt_probe_release(usdt_probedef_t *probedef);

/* Tracers see these changes when the provider is next enabled. */
int usdt_provider_add_probe(usdt_provider_t *provider, usdt_probedef_t *probedef);
int usdt_provider_remove_probe(usdt_provider_t *provider, usdt_probedef_t *probedef);

int usdt_provider_enable(usdt_provider_t *provider);
int usdt_provider_disable(usdt_provider_t *provider);

/* Both accept NULL. Each argument is a whole word: a pointer, or an integer cast to one. */
int usdt_is_enabled(usdt_probe_t *probe);
void usdt_fire_probe(usdt_probe_t *probe, size_t argc, void **argv);

typedef enum usdt_error {
    USDT_ERROR_MALLOC,
    USDT_ERROR_VALLOC,
    USDT_ERROR_NOPROBES,
    USDT_ERROR_LOADDOF, /* takes a reason */
    USDT_ERROR_ALREADYENABLED,
    USDT_ERROR_UNLOADDOF,   /* takes a reason */
    USDT_ERROR_DUP_PROBE,   /* takes provider, module, function and name */
    USDT_ERROR_REMOVE_PROBE /* takes the same */
} usdt_error_t;

void usdt_error(usdt_provider_t *provider, usdt_error_t error, ...);
char *usdt_errstr(usdt_provider_t *provider);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
