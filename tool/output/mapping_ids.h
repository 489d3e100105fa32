/*
 * The file's mappings. A runtime may make a module of each function, and a mapping for each would
 * be an eighth of the file. So the modules that only a path identifies share mappings. A second
 * frame at an address goes in the path's second mapping, or layer, and so on, which keeps reused
 * addresses apart.
 */
#pragma once

#include "code/module.h"
#include "profile/writer.h"

struct mapping_ids;

struct mapping_ids *mapping_ids_new(struct recording_writer *writer);
void mapping_ids_free(struct mapping_ids *self);

struct layers;

/* A new reference to those that the module's frames go in. */
struct layers *mapping_ids_layers(struct mapping_ids *self, const struct module *module);
void layers_unref(struct layers *layers);

/* The layer of a frame that is new to the file, which is below 2^24. Writes it if that is new. */
uint32_t mapping_ids_place(struct mapping_ids *self, struct layers *layers,
                           const struct module *module, uint64_t address);

/* The id of its mapping. */
uint32_t layers_id(const struct layers *layers, uint32_t layer);
