#include "process/steady_reader.h"

#include <limits.h>

enum {
    CACHED_PAGES = 2039, /* a prime, since stacks lie a power of two apart */
    MAX_PIECES = 1 << 19,
};

struct page {
    uint64_t address, filled_in;
    bool is_readable;
    uint64_t used_in; /* the structure for which `stretch` holds */
    guint stretch;
    uint8_t bytes[PAGE_BYTES];
};

/* Some bytes of one page that were read. Those of a page are read again as one stretch. */
struct piece {
    uint64_t address;
    guint size, stretch;
};

struct stretch {
    struct range range;
    size_t place; /* in `again` */
};

struct steady_reader {
    struct stack_window window;
    struct range stack;
    uint64_t kept_at, word;

    struct process process;
    uint64_t filling, structure; /* both count from 1 */
    GArray *pieces, *stretches;
    GByteArray *seen, *again;
    struct page pages[CACHED_PAGES];
};

struct steady_reader *steady_new(struct process process)
{
    struct steady_reader *self = g_new0(struct steady_reader, 1);
    self->process = process;
    self->filling = self->structure = 1;
    self->pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
    self->stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
    self->seen = g_byte_array_new();
    self->again = g_byte_array_new();
    return self;
}

void steady_free(struct steady_reader *self)
{
    g_array_unref(self->pieces);
    g_array_unref(self->stretches);
    g_byte_array_unref(self->seen);
    g_byte_array_unref(self->again);
    g_free(self);
}

void steady_begin(struct steady_reader *self)
{
    self->structure++;
    g_array_set_size(self->pieces, 0);
    g_array_set_size(self->stretches, 0);
    g_byte_array_set_size(self->seen, 0);
}

void steady_empty_cache(struct steady_reader *self)
{
    self->filling++;
}

static struct page *find_page(struct steady_reader *self, uint64_t address)
{
    uint64_t start = address - address % PAGE_BYTES;
    struct page *page = &self->pages[start / PAGE_BYTES % CACHED_PAGES];
    if (page->address != start || page->filled_in != self->filling) {
        page->address = start;
        page->filled_in = self->filling;
        page->used_in = 0;
        page->is_readable = start && PROCESS_READ(&self->process, start, &page->bytes);
    }
    return page->is_readable ? page : NULL;
}

static void remember(struct steady_reader *self, struct page *page, uint64_t address, size_t size)
{
    if (page->used_in != self->structure) {
        page->used_in = self->structure;
        page->stretch = self->stretches->len;
        g_array_append_val(self->stretches, ((struct stretch){{address, address}}));
    }
    struct range *range = &g_array_index(self->stretches, struct stretch, page->stretch).range;
    *range = (struct range){MIN(range->start, address), MAX(range->end, address + size)};
    g_array_append_val(self->pieces, ((struct piece){address, size, page->stretch}));
    g_byte_array_append(self->seen, page->bytes + address % PAGE_BYTES, size);
}

static bool read_pages(struct steady_reader *self, uint64_t address, uint8_t *bytes, size_t size,
                       bool is_remembered)
{
    for (size_t part; size > 0; address += part, bytes += part, size -= part) {
        struct page *page = find_page(self, address);
        if (!page || (is_remembered && self->pieces->len == MAX_PIECES))
            return false;
        part = MIN(size, PAGE_BYTES - address % PAGE_BYTES);
        memcpy(bytes, page->bytes + address % PAGE_BYTES, part);
        if (is_remembered)
            remember(self, page, address, part);
    }
    return true;
}

bool steady_read(struct steady_reader *self, uint64_t address, void *bytes, size_t size)
{
    return read_pages(self, address, bytes, size, true);
}

bool steady_peek(struct steady_reader *self, uint64_t address, void *bytes, size_t size)
{
    return read_pages(self, address, bytes, size, false);
}

uint64_t steady_word(struct steady_reader *self, uint64_t address)
{
    uint64_t word;
    return steady_read(self, address, &word, sizeof word) ? word : 0;
}

uint64_t steady_peek_word(struct steady_reader *self, uint64_t address)
{
    uint64_t word;
    return steady_peek(self, address, &word, sizeof word) ? word : 0;
}

/* The window is one word wide, so that the variables between the links are free to change. */
static void move_window(struct stack_window *window, uint64_t address)
{
    struct steady_reader *self = (struct steady_reader *)window;
    bool is_read = range_holds(self->stack, address) &&
                   steady_read(self, address - self->stack.start + self->kept_at, &self->word,
                               sizeof self->word);
    window->start = address;
    window->size = is_read ? sizeof self->word : 0;
}

struct stack_window *steady_stack(struct steady_reader *self, struct range stack, uint64_t kept_at)
{
    self->window = (struct stack_window){.bytes = (uint8_t *)&self->word, .move = move_window};
    self->stack = stack;
    self->kept_at = kept_at;
    return &self->window;
}

static bool read_again(struct steady_reader *self)
{
    struct iovec batch[IOV_MAX];
    g_byte_array_set_size(self->again, 0);
    for (guint next = 0; next < self->stretches->len;) {
        size_t count = 0, start = self->again->len, end = start;
        for (; count < IOV_MAX && next < self->stretches->len; count++) {
            struct stretch *stretch = &g_array_index(self->stretches, struct stretch, next++);
            batch[count] = (struct iovec){(void *)stretch->range.start,
                                          stretch->range.end - stretch->range.start};
            stretch->place = end;
            end += batch[count].iov_len;
        }
        g_byte_array_set_size(self->again, end);
        if (!process_gather(&self->process, batch, count, self->again->data + start, end - start))
            return false;
    }
    return true;
}

static bool is_unchanged(const struct steady_reader *self)
{
    const uint8_t *seen = self->seen->data;
    for (guint i = 0; i < self->pieces->len; i++) {
        const struct piece *piece = &g_array_index(self->pieces, struct piece, i);
        const struct stretch *stretch =
            &g_array_index(self->stretches, struct stretch, piece->stretch);
        size_t place = stretch->place + (piece->address - stretch->range.start);
        if (memcmp(seen, self->again->data + place, piece->size) != 0)
            return false;
        seen += piece->size;
    }
    return true;
}

bool steady_holds(struct steady_reader *self, unsigned times)
{
    while (times > 0 && read_again(self) && is_unchanged(self))
        times--;
    if (times > 0)
        steady_empty_cache(self);
    return times == 0;
}
