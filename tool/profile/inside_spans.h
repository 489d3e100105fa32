/* Tells what happened inside some of a profile's spans. */
#pragma once

#include "profile/profile.h"

struct interval {
    uint64_t start, end;
};

struct inside_spans;

/* `names` is a set of the profile's strings. */
struct inside_spans *inside_spans_new(const Profile *profile, GHashTable *names);
void inside_spans_free(struct inside_spans *self);

bool inside_spans_has_sample(const struct inside_spans *self, const struct profile_sample *sample);
bool inside_spans_has_span(const struct inside_spans *self, const struct span *span);
bool inside_spans_has_instant(const struct inside_spans *self, const struct instant *instant);
