/* The Linux back end: decides which image holds each probe, and for how long.
 *
 * Tracers find probes in the notes of mapped ELF files, so probes live in slots of small shared
 * objects made here, called images. An image costs a descriptor. One for every publication would
 * soon use up a JIT's descriptors, so images have spare slots, and later probes move into those.
 *
 * Three rules keep that safe:
 *  - A slot serves one probe for ever, so an attached tracer never sees another probe's hits.
 *  - Checks take no lock, so an image stays mapped until the providers that use it are freed.
 *    Unloading only erases their notes, and loading again writes them back.
 *  - After a fork two processes share the file. Only its maker may add to it, and neither erases.
 *
 * A probe whose image can no longer show it to tracers moves to another at its next publication.
 */
#include <errno.h>
#include <string.h>

#include "probe/backend.h"
#include "probe/sdt_arch.h"
#include "probe/sdt_file.h"
#include "sys/environment.h"
#include "sys/image_linux.h"

enum {
    /* A probe's `place` is the number of its image, from 1, and then its slot. */
    SLOT_BITS = 22,
    IMAGES_MAX = 1 << (32 - SLOT_BITS),
    SLOTS_MAX = (1 << SLOT_BITS) - 8192, /* less what rounding to pages may add */
    /* Erasing a note rewrites the rest, so images that are shared should not be huge. */
    SPARE_SLOTS_MAX = 4096,
    /* Up to this many images, and a sixteenth of the descriptor limit, sharing is optional. */
    FEW_IMAGES = 16,
};

struct image {
    struct usp_sdt_file file;
    struct usp_sdt_layout layout;
    uint32_t number;
    unsigned kind; /* the provider flags that concern an image */
    pid_t maker;
    uint32_t used;      /* slots that were ever given out */
    uint32_t tenants;   /* probes whose place is here */
    uint32_t listed;    /* those of them that are in `slots` */
    bool made_in_check; /* and so without the dynamic loader */
    bool shared;        /* with another process, by a fork */
    bool closed;        /* to more notes, because it has some that could not be erased */
    bool changed;       /* the notes no longer match `slots` */
    bool pinned;        /* a probe has moved out, and a thread may still be at its old site */
    struct usp_probe *slots[]; /* NULL where tracers should see nothing */
};

const size_t usp_backend_provider_name_max = 255;
const size_t usp_backend_probe_name_max = 255;

static struct image *images[IMAGES_MAX];
static uint32_t images_end = 1; /* past the highest number ever used */

/* For a loop over the images, which may destroy them. Start with *number at 0. */
static struct image *next_image(uint32_t *number)
{
    while (++*number < images_end)
        if (images[*number])
            return images[*number];
    return NULL;
}

static struct image *image_of(const struct usp_probe *probe)
{
    return images[probe->place >> SLOT_BITS];
}

static uint32_t slot_of(const struct usp_probe *probe)
{
    return probe->place & ((1 << SLOT_BITS) - 1);
}

static size_t size_of(const struct usp_sdt_layout *layout)
{
    return sizeof(struct image) + layout->capacity * sizeof(struct usp_probe *);
}

static int create_image(struct image **result, size_t capacity, unsigned kind)
{
    uint32_t number = 1;
    while (number < IMAGES_MAX && images[number])
        number++;
    if (number == IMAGES_MAX || capacity > SLOTS_MAX)
        return -ENOSPC;

    /* Not malloc(), for the sake of signal handlers. */
    struct usp_sdt_layout layout = usp_sdt_layout_for(capacity);
    void *memory;
    int error = usp_sys_map_zeros(&memory, size_of(&layout));
    if (error)
        return error;
    struct image *image = memory;
    *image =
        (struct image){.layout = layout, .number = number, .kind = kind, .maker = usp_sys_pid()};
    error = usp_sdt_file_create(&image->file, kind & USP_FILE);
    if (!error && (error = usp_sdt_write_body(image->file.fd, &layout, kind & USP_SHORT_SITES)))
        usp_sdt_file_give_up(&image->file);
    if (error) {
        usp_sys_unmap(memory, size_of(&layout));
        return error;
    }
    *result = images[number] = image;
    images_end += number == images_end;
    return 0;
}

/* Releases the lock for a while if the dynamic loader has the image. */
static void destroy_image(struct image *image)
{
    images[image->number] = NULL;
    usp_sdt_file_give_up(&image->file);
    if (image->pinned || __atomic_load_n(&usp_registry.visited, __ATOMIC_SEQ_CST))
        return;
    bool needs_loader = image->file.handle;
    if (needs_loader)
        usp_lock_release(&usp_registry.lock);
    usp_sdt_file_unmap(&image->file, &image->layout);
    usp_sys_unmap(image, size_of(&image->layout));
    if (needs_loader)
        usp_lock_take(&usp_registry.lock);
}

static bool is_writable(const struct image *image)
{
    return image->file.base && !image->closed && image->maker == usp_sys_pid() &&
           usp_sdt_file_is_open(&image->file) &&
           (!image->file.on_disk || usp_sdt_file_is_visible(&image->file));
}

/* Writes the notes of the slots from `from` on, after those of the earlier ones. */
static int write_notes(struct image *image, uint32_t from)
{
    int fd = image->file.fd;
    if (from == 0)
        image->layout.notes_size = 0;
    int error = usp_sdt_write_notes(fd, &image->layout, image->slots, from, image->used)
                    ?: usp_sdt_write_head(fd, &image->layout);
    image->closed |= error != 0;
    return error;
}

static void list(struct image *image, struct usp_probe *probe)
{
    image->slots[slot_of(probe)] = probe;
    image->listed++;
}

static void unlist(struct image *image, const struct usp_probe *probe)
{
    if (!image->slots[slot_of(probe)])
        return;
    image->slots[slot_of(probe)] = NULL;
    image->listed--;
    image->changed = true;
}

static void evict(struct usp_probe *probe)
{
    struct image *image = image_of(probe);
    if (!image)
        return;
    unlist(image, probe);
    image->tenants--;
    probe->place = 0;
}

static union usp_gate *gate_at(const struct image *image, uint32_t slot)
{
    return (union usp_gate *)(image->file.base + image->layout.gates) + slot;
}

static void connect_slots(const struct image *image, uint32_t from)
{
    for (uint32_t slot = from; slot < image->used; slot++)
        if (image->slots[slot])
            usp_probe_connect(image->slots[slot],
                              image->file.base + image->layout.sites + slot * USP_SITE_SIZE,
                              gate_at(image, slot));
}

/*
 * Lists the probes again in the slots that they have, where that is possible, and evicts the rest.
 * Returns how many need a slot.
 */
static size_t review_places(struct usp_probe *first)
{
    struct image *image = NULL;
    bool visible = false, writable = false;
    size_t homeless = 0;
    for (struct usp_probe *probe = first; probe; probe = probe->next) {
        if (probe->place && image_of(probe) != image) {
            image = image_of(probe);
            visible = usp_sdt_file_is_visible(&image->file);
            writable = !image->shared && is_writable(image);
        }
        if (image && probe->place) {
            bool listed = image->slots[slot_of(probe)];
            /* A tracer that is attached would lose a probe that moved. */
            if (listed && (visible || (probe->site && USP_LOAD(probe->gate->semaphore))))
                continue;
            if (!listed && writable) {
                list(image, probe);
                image->changed = true;
                continue;
            }
            evict(probe);
            image->pinned = image->closed = true;
        }
        homeless++;
    }
    return homeless;
}

/* Brings each image's notes up to date with its slots, and drops what is of no more use. */
static int settle_images(void)
{
    int error = 0;
    struct image *image;
    for (uint32_t n = 0; (image = next_image(&n));) {
        if (!image->file.base)
            continue;
        if (image->changed && !image->shared && is_writable(image)) {
            int failure = write_notes(image, 0);
            if (failure)
                usp_sdt_file_give_up(&image->file);
            error = error ?: failure;
        } else if (image->changed) {
            image->closed = true;
        }
        if (image->changed)
            connect_slots(image, 0);
        image->changed = false;
        if (image->closed && !image->listed && image->file.path[0])
            usp_sdt_file_give_up(&image->file);
        if (image->pinned && !image->tenants)
            destroy_image(image);
    }
    return error;
}

static void evict_from(struct image *image, struct usp_probe *first, uint32_t from)
{
    for (struct usp_probe *probe = first; probe; probe = probe->next)
        if (image_of(probe) == image && slot_of(probe) >= from)
            evict(probe);
}

/* Gives a slot and a note to each probe that has no place. */
static int move_in(struct image *image, struct usp_probe *first)
{
    uint32_t from = image->used;
    for (struct usp_probe *probe = first; probe; probe = probe->next) {
        if (probe->place)
            continue;
        probe->place = image->number << SLOT_BITS | image->used++;
        image->tenants++;
        list(image, probe);
    }
    int error = write_notes(image, from);
    if (error) {
        evict_from(image, first, from);
        image->changed = false;
    } else if (image->file.base) {
        connect_slots(image, from);
    }
    return error;
}

/* Debuggers read the notes as the loader maps the file, so by then they must be written. */
static int fill_and_map(struct image *image, struct usp_probe *first)
{
    int error = move_in(image, first);
    if (!error && !image->made_in_check) {
        struct usp_sdt_file file = image->file;
        struct usp_sdt_layout layout = image->layout;
        usp_lock_release(&usp_registry.lock);
        bool loaded = usp_sdt_file_load(&file, &layout);
        usp_lock_take(&usp_registry.lock);
        if (loaded)
            usp_sdt_file_adopt(&image->file, &file);
    }
    if (!error && !image->file.base)
        error = usp_sdt_file_map(&image->file, &image->layout);
    if (error) {
        evict_from(image, first, 0);
        destroy_image(image);
        return error;
    }
    connect_slots(image, 0);
    return settle_images();
}

/* The provider's last image if it will do, or else any that will. */
static struct image *find_room(const struct usp_provider *provider, size_t count, unsigned kind,
                               bool in_check)
{
    struct image *found = NULL;
    struct image *image;
    for (uint32_t n = 0; (image = next_image(&n));)
        if ((!found || image == provider->backend) && image->kind == kind &&
            (in_check || !image->made_in_check) && image->layout.capacity - image->used >= count &&
            is_writable(image))
            found = image;
    return found;
}

/*
 * An image of its own can be freed with its provider. And a debugger that is attached already
 * notices a new image, but not a new note.
 */
static bool deserves_own_image(const struct usp_provider *provider)
{
    uint64_t count = 0;
    for (uint32_t n = 0; next_image(&n);)
        count++;
    return count < FEW_IMAGES && count < usp_sys_descriptor_limit() / FEW_IMAGES &&
           (!provider->backend || usp_sys_is_debugged());
}

/* Doubles the process's slots, so that images are few. */
static size_t spare_slots(void)
{
    size_t slots = 0;
    struct image *image;
    for (uint32_t n = 0; (image = next_image(&n));)
        slots += image->tenants;
    return slots < SPARE_SLOTS_MAX ? slots : SPARE_SLOTS_MAX;
}

static unsigned kind_for(const struct usp_provider *provider)
{
    const char *files = usp_sys_getenv("UNSPOOL_PROBE_FILES");
    unsigned forced = files && strcmp(files, "1") == 0 ? USP_FILE : 0;
    return (provider->flags & (USP_FILE | USP_SHORT_SITES)) | forced;
}

int usp_backend_publish(struct usp_provider *provider, struct usp_probe *first, bool in_check)
{
    size_t homeless = review_places(first);
    int error = settle_images();
    if (error || !homeless)
        return error;

    unsigned kind = kind_for(provider);
    struct image *image = NULL;
    if (!in_check && deserves_own_image(provider))
        create_image(&image, homeless, kind);
    if (!image)
        image = find_room(provider, homeless, kind, in_check);
    if (!image && (error = create_image(&image, homeless + spare_slots(), kind)))
        return error;

    provider->backend = image;
    if (image->file.base)
        return move_in(image, first);
    image->made_in_check = in_check;
    return fill_and_map(image, first);
}

void usp_backend_withdraw(struct usp_provider *provider)
{
    for (struct usp_probe *probe = provider->probes; probe; probe = probe->next)
        if (probe->place)
            unlist(image_of(probe), probe);
    settle_images();
}

void usp_backend_release(struct usp_provider *provider)
{
    for (struct usp_probe *probe = provider->probes; probe; probe = probe->next)
        evict(probe);
    struct image *image;
    for (uint32_t n = 0; (image = next_image(&n));)
        if (image->file.base && !image->tenants)
            destroy_image(image);
}

void usp_backend_forked(bool in_child)
{
    struct image *image;
    for (uint32_t n = 0; (image = next_image(&n));) {
        image->shared = true;
        /* A descendant can come to have the maker's pid. */
        image->maker = in_child ? 0 : image->maker;
        if (in_child && image->file.base)
            usp_sdt_file_forked(&image->file);
        else if (in_child) /* the thread that was loading it is gone */
            usp_sdt_file_give_up(&image->file);
    }
}

/* Programs often exit without freeing their providers. */
__attribute__((destructor)) static void remove_files(void)
{
    /* exit() may have been called by a signal handler that interrupted the lock's holder. */
    if (!usp_lock_try(&usp_registry.lock))
        return;
    struct image *image;
    for (uint32_t n = 0; (image = next_image(&n));)
        if (image->file.on_disk)
            usp_sdt_file_give_up(&image->file);
    usp_lock_release(&usp_registry.lock);
}
