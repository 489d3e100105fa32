/* The requests of Grafana Pyroscope's ingest API. Nothing here touches the network. */
#pragma once

#include "views/pprof.h"

#define AUTH_VARIABLE "UNSPOOL_PUSH_AUTH"

/* A server's default limits for each tenant, in bytes before compression. */
enum {
    PYROSCOPE_BYTES_PER_SECOND = 4 << 20,
    PYROSCOPE_BURST = 2 << 20, /* more than this in a request is always refused, with 429 */
};

/* As the user gave them. All but the URL may be NULL. */
struct push_options {
    char *url;
    char **labels;
    char *tenant;
    char *auth_file;
};

struct pyroscope {
    char *endpoint; /* fit to show */
    GPtrArray *headers;
    GTree *labels;
};

/* No error repeats a secret. The variable that holds one is removed from our environment. */
struct pyroscope *pyroscope_new(const struct push_options *options, GError **error);
void pyroscope_free(struct pyroscope *server);

/* The bodies to POST, as an array of struct pprof_part: those of time, and then those of memory. */
GArray *pyroscope_parts(Profile *profile);

/* Where to POST them. */
char *pyroscope_url(const struct pyroscope *server, const Profile *profile);
