/*
 * The ABI of libstapsdt.so.0, over libunspool. Bindings read these structures, so their layout is
 * fixed. New code should use <unspool/probe.h>.
 */
#ifndef UNSPOOL_LIBSTAPSDT_H
#define UNSPOOL_LIBSTAPSDT_H

#ifdef __cplusplus
extern "C" {
#endif

#define MAX_ARGUMENTS 6

/* An argument's size in bytes, negative if it is signed. */
typedef enum {
    int64 = -8,
    int32 = -4,
    int16 = -2,
    int8 = -1,
    noarg,
    uint8,
    uint16,
    uint32 = 4,
    uint64 = 8,
} ArgType_t;

typedef enum {
    noError = -1,
    elfCreationError,
    tmpCreationError,
    sharedLibraryOpenError,
    symbolLoadingError,
    sharedLibraryCloseError,
} SDTError_t;

typedef enum {
    memfd_disabled,
    memfd_enabled,
} MemFDOption_t;

typedef struct SDTProvider SDTProvider_t;

typedef struct SDTProbe {
    char *name;
    ArgType_t argFmt[MAX_ARGUMENTS];
    void *_fire; /* the probe's site while it is loaded, and otherwise NULL */
    SDTProvider_t *provider;
    int argCount;
} SDTProbe_t;

typedef struct SDTProbeList_ {
    SDTProbe_t probe;
    struct SDTProbeList_ *next;
} SDTProbeList_t;

/* One field has the name of <errno.h>'s macro. */
#pragma push_macro("errno")
#undef errno
struct SDTProvider {
    char *name;
    SDTProbeList_t *probes; /* the newest first */
    SDTError_t errno;
    char *error;
    void *_handle; /* not NULL while it is loaded */
    char *_filename;
    int _memfd;
    MemFDOption_t _use_memfd;
};
#pragma pop_macro("errno")

#pragma GCC visibility push(default)

SDTProvider_t *providerInit(const char *name);
void providerDestroy(SDTProvider_t *provider);

/* Returns 1, or 0 if it is too late to choose. */
int providerUseMemfd(SDTProvider_t *provider, MemFDOption_t use_memfd);

/* Takes `argCount` values of ArgType_t. The probe appears at the next providerLoad(). */
SDTProbe_t *providerAddProbe(SDTProvider_t *provider, const char *name, int argCount, ...);

/* These return 0, or -1 with a message in provider->error. */
int providerLoad(SDTProvider_t *provider);
int providerUnload(SDTProvider_t *provider);

int probeIsEnabled(SDTProbe_t *probe);
void probeFire(SDTProbe_t *probe, ...);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
