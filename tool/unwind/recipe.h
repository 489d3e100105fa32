/*
 * An interpreter's frames are off the stack, and are gone by the time that a copy is unwound. A
 * recipe tells an engine what else to copy at the sample, though the engine knows no runtime. It is
 * a graph. Each step copies some of one kind of structure, and its links lead on to others.
 *
 * A recipe only chooses which memory is kept. The runtime's own walker then reads that as it would
 * read a thread that stands still, so a wrong recipe can cut a stack, and cannot misname one.
 *
 * The BPF compiler reads this file too.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RECIPE_STARTS = 8,
    RECIPE_STEPS = 64,
    RECIPE_LINKS = 4,
    RECIPE_LARGEST_STEP = 512,
    RECIPE_LONGEST_RUN = 256 << 10,
    RECIPE_TAG_SHIFT = 47, /* a tag is the bits above an address */
    RECIPE_RUN = 0xff,     /* in place of a step: bytes, as many as the link says */
};

enum recipe_link_kind {
    LINK_NONE,
    LINK_POINTER, /* to where the word at `offset` points */
    LINK_WITHIN,  /* to `offset` itself */
    LINK_SPAN,    /* a run, from where the word at `offset` points to where that at `length` does */
    /*
     * The words at `offset` and `length` point to the ends of an array of tagged values. It is
     * copied, with `extra` bytes more, and leads to wherever those point whose tag is `mask`.
     */
    LINK_TAGGED,
};

/* Of the field at `tested`. */
enum link_test {
    TEST_NONE,
    TEST_BITS_ARE,
    TEST_BITS_ARE_NOT,
    TEST_IS_THREAD_POINTER,
    TEST_IS_IN_STACK,
};

/* Offsets count from the start of the step's structure. */
struct recipe_link {
    uint8_t kind, step;
    uint16_t offset;
    uint8_t test, bits;
    uint16_t tested;
    uint32_t mask;
    /* For a run: `extra` bytes, and `unit` more for each that the word at `length` counts. */
    uint16_t length;
    uint8_t unit, extra;
    uint32_t back; /* what it leads to begins this many bytes before that place */
};

/*
 * As a rule, a structure is copied once for each sample, however many links lead to it. The last
 * link is followed first, so the one that goes on along a list must come before the others.
 */
struct recipe_step {
    uint16_t from, to; /* what to copy, besides the fields that its links read */
    bool is_passed;    /* it only leads elsewhere, and is not kept */
    uint8_t mark;      /* unless 0, the snapshot lists where it was found */
    uint16_t link_count;
    struct recipe_link links[RECIPE_LINKS];
};

struct recipe_start {
    uint64_t address;
    uint32_t step;
    uint32_t is_from_thread_pointer;
};

struct recipe {
    uint32_t start_count, step_count;
    struct recipe_start starts[RECIPE_STARTS];
    struct recipe_step steps[RECIPE_STEPS];
};

/* Adds a graph whose steps are numbered from 0, unless it is too large. Sets each `link_count`. */
void recipe_add(struct recipe *recipe, const struct recipe_start *starts, size_t start_count,
                const struct recipe_step *steps, size_t step_count);

bool recipe_equals(const struct recipe *one, const struct recipe *other);
