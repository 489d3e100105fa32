/* The static probes that match --probe, found once for each file, and attached to processes. */
#pragma once

#include "capture/bpf/programs.h"
#include "process/mappings.h"
#include "usdt/links.h"
#include "usdt/operands.h"

struct probe_site {
    char *provider, *name;
    struct site_operands arguments;
    struct operand_type types[MAX_OPERANDS];
    uint16_t were_text, are_not_text; /* a bit for each argument; for whoever reads the hits */
};

/* A file that has places at which to run a program. */
struct probed_file;

struct probe_sites;

/* The first two must outlast it. */
struct probe_sites *probe_sites_new(const struct bpf_programs *programs, const char *patterns,
                                    bool wants_stacks);
void probe_sites_free(struct probe_sites *self);

enum site_kind {
    SITES_OF_PROBES, /* those that match */
    SITES_OF_LOADER, /* the place that a dynamic loader reaches after each load */
};

/* For one thread. NULL if the mapped file has no such site. The result lasts as long as `self`. */
const struct probed_file *probe_sites_of(struct probe_sites *self, const struct process *process,
                                         const struct mapping *mapping, enum site_kind kind);

/* For any thread: a site by the id in a hit, and a bit for each pattern that has matched. */
struct probe_site *probe_sites_get(struct probe_sites *self, uint64_t id);
uint64_t probe_sites_matched(const struct probe_sites *self);

bool probed_file_is_loader(const struct probed_file *file);
const char *probed_file_path(const struct probed_file *file);
const struct places *probed_file_places(const struct probed_file *file);
