/* Turns a recording's Perfetto packets into the samples, stacks and frames of a profile. */
#pragma once

#include "profile/profile.h"

struct packets;

/* `find_thread` gives the index of a thread in the profile. */
struct packets *packets_new(Profile *profile,
                            uint32_t (*find_thread)(void *context, uint64_t pid, uint64_t tid),
                            void *context);

/* Takes the next piece of the stream. False if it is damaged; what came before is kept. */
bool packets_feed(struct packets *self, const void *bytes, size_t size);

/* Lines come later than the stacks that they belong to, so stacks are complete only after this. */
void packets_finish(struct packets *self);
