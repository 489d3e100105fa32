/*
 * Puts one process's probe hits on the timeline, wherever they come from. NAME__start and the
 * NAME__end that follows it on the same thread become a span, and other hits become instants.
 */
#pragma once

#include "profile/shared_writer.h"

bool probe_starts_pair(const char *name);

struct pairs;

struct pairs *pairs_new(struct shared_writer *shared_writer);
void pairs_free(struct pairs *pairs);

/* A hit is an instant with the provider as its category. Each thread's come in order of time. */
void pairs_add_hit(struct pairs *pairs, const usp_fxt_record *hit);

/* Writes one of the process's other events, which pairs have to nest with. As usp_fxt_write(). */
int pairs_write_event(struct pairs *pairs, usp_fxt_record *event);

/* Says that some of a thread's events are missing here, so that no pair is made across them. */
void pairs_interrupt(struct pairs *pairs, uint64_t tid);

/* Writes the starts that are still waiting for an end. */
void pairs_finish(struct pairs *pairs);
