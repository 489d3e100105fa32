/* The bytes of an image: a shared object with a row of identical sites and a gate for each.
 *
 *     | head | sites... |  dynamic | gates... |  notes... ->
 *     |<- read, run  -->|<- read, write ----->|  not mapped
 *
 * Only the notes say which probe a site is. They come last, so that a probe can be added to an
 * image that is in use by writing one more. Addresses equal file offsets.
 *
 * The functions that write share one buffer, so they need the registry's lock.
 */
#pragma once

#include <elf.h>

#include "probe/registry.h"

enum {
    USP_BUILD_ID_SIZE = 16
};

struct usp_sdt_layout {
    uint32_t capacity;
    uint64_t sites;
    uint64_t data; /* the writable segment */
    uint64_t gates;
    uint64_t notes; /* also the size of what is mapped */
    uint64_t notes_size;
    uint8_t build_id[USP_BUILD_ID_SIZE];
};

/* Has at least `capacity` sites: as many as fill the last page. */
struct usp_sdt_layout usp_sdt_layout_for(uint32_t capacity);

/* Writes all but the head and the notes. These functions return 0 or a negative errno. */
int usp_sdt_write_body(int fd, const struct usp_sdt_layout *layout, bool short_sites);

/* Appends a note for each of slots[from..to) that is not NULL. */
int usp_sdt_write_notes(int fd, struct usp_sdt_layout *layout, struct usp_probe *const *slots,
                        uint32_t from, uint32_t to);

/* Writes the head, under a new build id, which shows tracers the notes written so far. */
int usp_sdt_write_head(int fd, struct usp_sdt_layout *layout);

/* Whether the ELF file that is mapped at `base` is this image. */
bool usp_sdt_is_mapped_at(const struct usp_sdt_layout *layout, const void *base);
