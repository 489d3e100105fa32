/* The requests of Grafana Pyroscope's ingest API. Nothing here touches the network. */
#pragma once

#include "profile/profile.h"

#define AUTH_VARIABLE "UNSPOOL_PUSH_AUTH"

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

/* Where to POST the profile, as pprof. */
char *pyroscope_url(const struct pyroscope *server, const Profile *profile);
