/* Turns a recording's Perfetto packets into the samples, stacks and frames of a profile. */
#pragma once

#include "profile/profile.h"

struct packets;

/* Gives the index of a thread in the profile. */
typedef uint32_t thread_finder(void *context, uint64_t pid, uint64_t tid);

/* `file_size` is on disk, or 0 if it is unknown. */
struct packets *packets_new(Profile *profile, uint64_t file_size, thread_finder *find_thread,
                            void *context);

/* Takes the next piece of the stream. False if it is damaged; what came before is kept. */
bool packets_feed(struct packets *self, const void *bytes, size_t size);

/* Lines come later than the stacks that they belong to, so stacks are complete only after this. */
void packets_finish(struct packets *self);
