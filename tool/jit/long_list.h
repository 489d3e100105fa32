/* A GDB list that is too long to load, or to walk between two samples. */
#pragma once

#include "code/source.h"

struct long_list;

/* What the source has loaded stays, until the list or its fingerprints say otherwise. */
struct long_list *long_list_new(struct source *source, uint64_t descriptor);
void long_list_free(struct long_list *self);

/* As a source's. */
void long_list_poll(struct long_list *self);
void long_list_search(struct long_list *self, uint64_t address);
