/* Tells which of several pieces of code was at an address, by witnesses copied with the stack. */
#pragma once

#include "code/layer.h"
#include "unwind/walk.h"

struct lineup {
    GArray *suspects; /* the latest last */
    GArray *wanted;   /* of struct range: their witnesses */
};

void lineup_init(struct lineup *lineup);
void lineup_clear(struct lineup *lineup);

/* Remembers the code of frames that had to be cut from a walk. */
void lineup_enrol(struct lineup *lineup, const struct walked_frame *frames, size_t count,
                  uint64_t now);

/* Adds to an empty layer the code that the snapshot shows to have been there. False if none. */
bool lineup_recall(struct lineup *lineup, const struct snapshot *snapshot, struct layer *layer);

/* Empties the layer after a walk, and cuts from that walk what it could not safely have used. */
void lineup_dismiss(struct layer *layer, struct walk *walk);

/* Forgets code that has given no trouble for a while. */
void lineup_expire(struct lineup *lineup, uint64_t now);

/* As in struct verdict. */
static inline const GArray *lineup_wanted(const struct lineup *lineup)
{
    return lineup->wanted->len ? lineup->wanted : NULL;
}
