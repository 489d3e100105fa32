/* The program's side of the channel. Nothing here allocates, or changes errno. */
#pragma once

#include "alloc/channel.h"

/* NULL if the recorder is out of reach. A forked child does not inherit the memory. */
struct channel *usp_recorder_join(struct invitation invitation);

/*
 * Waits while the recorder unwinds this thread from a frame that is still there. Returns the
 * answered question, which must be given back; or NULL if the recorder is late or gone.
 */
struct question *usp_recorder_ask(struct channel *channel, uint32_t tid, enum entry entry,
                                  struct position position);

static inline void recorder_give_back(struct question *question)
{
    question->state = QUESTION_FREE;
}

/* False if the ring has no room, even after waiting. */
bool usp_recorder_tell(struct channel *channel, const struct channel_event *event);

/* `path` is the program's. */
void usp_recorder_omit(struct channel *channel, enum omission omission, const char *path);
