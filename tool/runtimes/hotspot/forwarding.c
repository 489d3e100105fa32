/*
 * Shenandoah leaves the new address in the header of the old copy, which it keeps until nothing
 * refers to it. ZGC reuses the memory at once. It keeps a hash table for each page that it has
 * emptied, and some bits of a reference, its colour, say whether that predates the move.
 */
#include "runtimes/hotspot/forwarding.h"

enum {
    FIRST_VERSION = 17,
    HEADER_IS_FORWARDED = 3,

    /* As in zAddress.hpp. The address starts above whichever bit of the colour is set. */
    COLOUR_SHIFT = 12,
    COLOUR_MASK = 0xf << COLOUR_SHIFT,
    OLD_TO_OLD = 3 << 4,
    GRANULE_SHIFT = 21,

    /* In a ZGeneration, which is not described. The first is there to check the second. */
    GENERATION_PAGES = 3 * WORD_SIZE,
    GENERATION_TABLE = 4 * WORD_SIZE,

    /* As in zForwardingEntry.hpp. The lowest bit says that it is in use. */
    ENTRY_INDEX_SHIFT = 46,
    MAX_PROBES = 256,
};

static uint64_t variable(const struct hotspot_vm *vm, const char *symbol)
{
    return hotspot_word(vm, source_symbol(vm->source, symbol));
}

static bool open_generation(struct z_generation *generation, const struct hotspot_vm *vm,
                            const char *symbol, const char *colours)
{
    uint64_t address = variable(vm, symbol);
    uint64_t heap = hotspot_read(vm, 0, VM_OBJECTS) + hotspot_offset(vm, Z_HEAP);
    *generation = (struct z_generation){hotspot_read(vm, address + GENERATION_TABLE, Z_TABLE_DATA),
                                        source_symbol(vm->source, colours)};
    return generation->table && generation->colours &&
           hotspot_word(vm, address + GENERATION_PAGES) == heap + hotspot_offset(vm, Z_PAGES);
}

static bool open_generations(struct forwarding *self, const struct hotspot_vm *vm)
{
    *self = (struct forwarding){vm, FORWARDING_Z_GENERATIONS, variable(vm, "ZAddressOffsetMask"),
                                .users = Z_FORWARDING_USERS, SIZE_OF_Z_FORWARDING};
    return open_generation(&self->young, vm, "_ZN11ZGeneration6_youngE",
                           "ZPointerRemappedYoungMask") &&
           open_generation(&self->old, vm, "_ZN11ZGeneration4_oldE", "ZPointerRemappedOldMask");
}

static bool open_single(struct forwarding *self, const struct hotspot_vm *vm)
{
    uint64_t table =
        hotspot_read(vm, 0, VM_OBJECTS) + hotspot_offset(vm, X_HEAP) + hotspot_offset(vm, X_TABLE);
    *self = (struct forwarding){vm,
                                FORWARDING_Z_SINGLE,
                                variable(vm, "XAddressOffsetMask")
                                    ?: variable(vm, "ZAddressOffsetMask"),
                                {hotspot_read(vm, table, Z_TABLE_DATA),
                                 source_symbol(vm->source, "XAddressWeakBadMask")
                                     ?: source_symbol(vm->source, "ZAddressWeakBadMask")},
                                .users = X_FORWARDING_USERS,
                                SIZE_OF_X_FORWARDING};
    return vm->fields[X_TABLE].exists && self->young.table && self->young.colours;
}

bool forwarding_open(struct forwarding *self, const struct hotspot_vm *vm)
{
    *self = (struct forwarding){vm, FORWARDING_NONE};
    if (hotspot_flag(vm, "UseShenandoahGC")) {
        self->kind = FORWARDING_IN_HEADER;
        return vm->version >= FIRST_VERSION;
    }
    if (!hotspot_flag(vm, "UseZGC"))
        return true;
    bool is_open = variable(vm, "_ZN11ZGeneration6_youngE") ? open_generations(self, vm)
                                                            : open_single(self, vm);
    /* From 27 a page's users are not described, so an object that has yet to move is unsettled. */
    for (enum hotspot_field field = Z_HEAP; field <= SIZE_OF_Z_FORWARDING; field++)
        is_open &= vm->fields[field].exists || field == Z_FORWARDING_USERS;
    return is_open && self->offset_mask && vm->version >= FIRST_VERSION;
}

/* Thomas Wang's, which ZGC uses. */
static uint32_t hash(uint32_t key)
{
    key = (key << 15) - key - 1;
    key = (key ^ key >> 12) * 5;
    key = (key ^ key >> 4) * 2057;
    return key ^ key >> 16;
}

static uint64_t page_of(const struct forwarding *self, const struct z_generation *generation,
                        uint64_t address)
{
    uint64_t granule = (address & self->offset_mask) >> GRANULE_SHIFT;
    return hotspot_word(self->vm, generation->table + granule * WORD_SIZE);
}

static uint64_t look_up(const struct forwarding *self, const struct z_generation *generation,
                        uint64_t address)
{
    const struct hotspot_vm *vm = self->vm;
    uint64_t page = page_of(self, generation, address);
    if (!page)
        return address;
    uint64_t start = hotspot_word(vm, page + hotspot_offset(vm, Z_FORWARDING_START));
    uint64_t shift = hotspot_word(vm, page + hotspot_offset(vm, Z_FORWARDING_SHIFT));
    uint64_t length = hotspot_word(vm, page + hotspot_offset(vm, Z_FORWARDING_LENGTH));
    uint64_t index = ((address & self->offset_mask) - start) >> MIN(shift, GRANULE_SHIFT);
    uint64_t entries = page + hotspot_offset(vm, self->size);
    for (uint64_t i = 0; i < MIN(length, MAX_PROBES); i++) {
        uint64_t entry = hotspot_word(vm, entries + (hash(index) + i) % length * WORD_SIZE);
        /* It has yet to move. A page without users is gone, or is being compacted in place. */
        if (entry % 2 == 0)
            return (int32_t)hotspot_read(vm, page, self->users) > 0 ? address : UNSETTLED;
        if (entry >> ENTRY_INDEX_SHIFT == index)
            return (address & ~self->offset_mask) | (entry >> 1 & self->offset_mask);
    }
    return UNSETTLED;
}

/* The heap is mapped once for each colour. The first of those stands for all. */
static uint64_t follow_single(const struct forwarding *self, uint64_t reference)
{
    uint64_t address = (reference & self->offset_mask) + self->offset_mask + 1;
    bool is_stale = reference & hotspot_word(self->vm, self->young.colours);
    return is_stale ? look_up(self, &self->young, address) : address;
}

static uint64_t follow_generations(const struct forwarding *self, uint64_t reference)
{
    if (reference <= UINT16_MAX) /* null has colours too */
        return 0;
    if (!(reference & COLOUR_MASK))
        return UNSETTLED;
    int bit = __builtin_ctzll(reference & COLOUR_MASK);
    uint64_t address = reference >> (bit + 1);
    bool is_young_current = hotspot_word(self->vm, self->young.colours) >> bit & 1;
    bool is_old_current = hotspot_word(self->vm, self->old.colours) >> bit & 1;
    if (is_young_current && is_old_current)
        return address;
    bool is_young =
        is_old_current || (!is_young_current && (reference & OLD_TO_OLD) != OLD_TO_OLD &&
                           page_of(self, &self->young, address));
    return look_up(self, is_young ? &self->young : &self->old, address);
}

static uint64_t follow_header(const struct forwarding *self, uint64_t address)
{
    uint64_t header = hotspot_word(self->vm, address);
    bool has_moved = (header & HEADER_IS_FORWARDED) == HEADER_IS_FORWARDED && header >= WORD_SIZE;
    return has_moved ? header - header % WORD_SIZE : address;
}

uint64_t forwarding_follow(const struct forwarding *self, uint64_t reference)
{
    switch (reference ? self->kind : FORWARDING_NONE) {
    case FORWARDING_IN_HEADER:
        return follow_header(self, reference);
    case FORWARDING_Z_SINGLE:
        return follow_single(self, reference);
    case FORWARDING_Z_GENERATIONS:
        return follow_generations(self, reference);
    default:
        return reference;
    }
}

uint64_t forwarding_phase(const struct forwarding *self)
{
    uint64_t young = self->young.colours ? hotspot_word(self->vm, self->young.colours) : 0;
    return young + (self->old.colours ? hotspot_word(self->vm, self->old.colours) << 4 : 0);
}
