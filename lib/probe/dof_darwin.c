/*
 * The Darwin back end: decides which DOF image describes each probe, and keeps the kernel informed.
 *
 * Four facts about the kernel shape it.
 *
 *  - An image is under 512 KB, and a process has at most 64, those of its other libraries included.
 *    One too many is accepted and dropped. So each publication gets images of its own, as many as
 *    it needs, and when our share has run out, everything is merged into as few as will hold it.
 *  - Offsets have 32 bits, so the images are static, and thereby near the sites.
 *  - A provider goes only with the last image that names it. Until then the probes of a removed
 *    image stay, pointing into freed memory. So all the images of a provider are removed together,
 *    with all the images of the providers that they also name, and the others are put back.
 *  - Removal leaves a tracer's traps in place. A site that has one is not used again while it
 *    lasts, or one hit would fire two probes. And a trap is fatal in a process that has no provider
 *    left, where another thread may be about to hit it, so the first removal adds a provider that
 *    stays for good.
 *
 * Nothing here allocates or calls the dynamic loader.
 */
#include <errno.h>
#include <stdalign.h>
#include <string.h>

#include "probe/backend.h"
#include "probe/dof_describe.h"
#include "probe/dof_helper.h"
#include "probe/dof_sites.h"
#include "sys/compiler.h"

enum {
    IMAGES = 24,
    UNPLACED = IMAGES, /* in a probe's place: it has a site, and waits for an image */
    SITE_BITS = 16,    /* a place is an image's number, and then a site's */
};

typedef uint32_t image_set;

static struct {
    alignas(8) char bytes[USP_DOF_SIZE_MAX];
} images[IMAGES];
static int generations[IMAGES];
static image_set registered;
static image_set overdue; /* should have been removed, but the device could not be opened */

/* There are no semaphores, so every check has to go on and ask the site. */
static union usp_gate open_gate = {.semaphore = 1};

/* Nothing outside the process rings it here. */
union usp_gate usp_doorbell;

static image_set only(unsigned image)
{
    return (image_set)1 << image;
}

/* A provider keeps the set of its probes' images in its back-end pointer. */
static image_set images_of(const struct usp_provider *provider)
{
    return (uintptr_t)provider->backend;
}

static void set_images(struct usp_provider *provider, image_set set)
{
    provider->backend = (void *)(uintptr_t)set;
}

static uint32_t site_of(const struct usp_probe *probe)
{
    return probe->place & ((1 << SITE_BITS) - 1);
}

static unsigned image_of(const struct usp_probe *probe)
{
    return probe->place >> SITE_BITS;
}

static void place(struct usp_probe *probe, unsigned image, uint32_t site)
{
    probe->place = image << SITE_BITS | site;
    set_images(probe->provider, images_of(probe->provider) | only(image));
}

static void connect(struct usp_probe *probe)
{
    usp_probe_connect(probe, (void *)usp_dof_sites[site_of(probe)], &open_gate);
}

static void evict(struct usp_probe *probe)
{
    USP_STORE(probe->site, NULL);
    usp_dof_site_give_back(site_of(probe));
    probe->place = 0;
}

/* The next probe in any of these images, or the first after NULL. A provider's come together. */
static struct usp_probe *next_in(image_set set, const struct usp_probe *previous)
{
    struct usp_provider *provider = previous ? previous->provider : usp_registry.providers;
    for (; provider; provider = provider->next, previous = NULL) {
        if (!(images_of(provider) & set))
            continue;
        for (struct usp_probe *probe = previous ? previous->next : provider->probes; probe;
             probe = probe->next)
            if (probe->place && only(image_of(probe)) & set)
                return probe;
    }
    return NULL;
}

static void forget(image_set set)
{
    for (struct usp_provider *each = usp_registry.providers; each; each = each->next)
        set_images(each, images_of(each) & ~set);
}

/* Turns off the probes of these images. Loading their providers again brings them back. */
static int abandon(image_set set, int error)
{
    for (struct usp_probe *probe = NULL; (probe = next_in(set, probe));) {
        probe->provider->error = -error;
        evict(probe);
    }
    forget(set);
    return error;
}

/* Plans the image, and names its module: that of its probes, if they agree. */
static struct usp_dof_plan plan_image(unsigned image, char *module)
{
    struct usp_dof_plan plan = {0};
    for (struct usp_probe *probe = NULL; (probe = next_in(only(image), probe));) {
        char own[USP_DOF_MODULE_NAME_MAX + 1];
        usp_dof_module(probe, own);
        bool agrees = plan.probes == 0 || strcmp(own, module) == 0;
        const char *name = agrees ? own : USP_DOF_OWN_MODULE;
        memcpy(module, name, strlen(name) + 1);

        struct usp_dof_probe description;
        usp_dof_describe(probe, site_of(probe), &description);
        usp_dof_plan_add(&plan, &description);
    }
    return plan;
}

static int add_image(int helper, unsigned image)
{
    char module[USP_DOF_MODULE_NAME_MAX + 1];
    struct usp_dof_plan plan = plan_image(image, module);
    if (plan.probes == 0)
        return 0;

    struct usp_dof_writer writer;
    usp_dof_start(&writer, images[image].bytes, &plan);
    for (struct usp_probe *probe = NULL; (probe = next_in(only(image), probe));) {
        struct usp_dof_probe description;
        usp_dof_describe(probe, site_of(probe), &description);
        usp_dof_add(&writer, &description);
    }
    generations[image] = usp_dof_helper_add(helper, images[image].bytes, module);
    if (generations[image] < 0)
        return abandon(only(image), generations[image]);

    registered |= only(image);
    for (struct usp_probe *probe = NULL; (probe = next_in(only(image), probe));)
        if (probe->provider->state != USP_UNLOADED)
            connect(probe);
    return 0;
}

static int add_images(int helper, image_set set)
{
    int error = 0;
    for (unsigned image = 0; image < IMAGES; image++) {
        int failure = set & only(image) ? add_image(helper, image) : 0;
        error = error ?: failure;
    }
    return error;
}

static int add_anchor(int helper)
{
    static alignas(8) char image[512];
    static int generation = -1;
    if (generation < 0) {
        struct usp_dof_probe anchor;
        struct usp_dof_plan plan = {0};
        struct usp_dof_writer writer;
        usp_dof_describe_anchor(&anchor);
        usp_dof_plan_add(&plan, &anchor);
        usp_dof_start(&writer, image, &plan);
        usp_dof_add(&writer, &anchor);
        generation = usp_dof_helper_add(helper, image, USP_DOF_OWN_MODULE);
    }
    return generation < 0 ? generation : 0;
}

/* A probe that a tracer had enabled moves to a clean site. It fires at the old one meanwhile. */
static void leave_patched_site(struct usp_probe *probe)
{
    uint32_t old = site_of(probe);
    if (!usp_dof_site_is_patched(old))
        return;
    uint32_t site = usp_dof_site_take();
    if (site == USP_DOF_NO_SITE) {
        probe->provider->error = ENOSPC;
        evict(probe);
        return;
    }
    usp_dof_site_give_back(old);
    place(probe, image_of(probe), site);
}

/* The probes keep their places. The anchor must be there. */
static void remove_images(int helper, image_set set)
{
    for (unsigned image = 0; image < IMAGES; image++)
        if (set & registered & only(image))
            usp_dof_helper_remove(helper, generations[image]);
    registered &= ~set;
    overdue &= ~set;
    for (struct usp_probe *probe = NULL; (probe = next_in(set, probe));)
        leave_patched_site(probe);
}

/* Deals the unplaced probes out to free images, and returns those. Some may be left over. */
static image_set deal_out(void)
{
    image_set dealt = 0;
    unsigned image = 0;
    struct usp_dof_plan plan = {0};
    for (struct usp_probe *probe = NULL; (probe = next_in(only(UNPLACED), probe));) {
        struct usp_dof_probe description;
        usp_dof_describe(probe, site_of(probe), &description);
        usp_dof_plan_add(&plan, &description);
        if (!dealt || usp_dof_plan_size(&plan) > USP_DOF_SIZE_MAX) {
            image = __builtin_ctz(~(registered | dealt));
            if (image == IMAGES)
                return dealt;
            dealt |= only(image);
            plan = (struct usp_dof_plan){0};
            usp_dof_plan_add(&plan, &description);
        }
        place(probe, image, site_of(probe));
    }
    forget(only(UNPLACED));
    return dealt;
}

static void unplace(image_set set)
{
    for (struct usp_probe *probe = NULL; (probe = next_in(set, probe));)
        place(probe, UNPLACED, site_of(probe));
    forget(set);
}

static int publish_unplaced(int helper)
{
    image_set dealt = deal_out();
    if (!next_in(only(UNPLACED), NULL))
        return add_images(helper, dealt);

    int error = add_anchor(helper);
    if (error)
        return abandon(dealt | only(UNPLACED), error);
    image_set all = registered | dealt;
    remove_images(helper, registered);
    unplace(all);
    dealt = deal_out();
    error = next_in(only(UNPLACED), NULL) ? abandon(only(UNPLACED), -ENOSPC) : 0;
    return add_images(helper, dealt) ?: error;
}

/* Gives a site to each probe that has no place, and says whether there was one. */
static int take_sites(struct usp_probe *first)
{
    int needed = 0;
    for (struct usp_probe *probe = first; probe; probe = probe->next) {
        if (probe->place) {
            connect(probe);
            continue;
        }
        uint32_t site = usp_dof_site_take();
        if (site == USP_DOF_NO_SITE)
            return abandon(only(UNPLACED), -ENOSPC);
        place(probe, UNPLACED, site);
        needed = 1;
    }
    return needed;
}

int usp_backend_publish(struct usp_provider *provider, struct usp_probe *first,
                        USP_UNUSED bool in_check)
{
    if (!usp_dof_provider_is_allowed(provider->name))
        return -EINVAL;
    int needed = take_sites(first);
    if (needed <= 0)
        return needed;
    int helper = usp_dof_helper_open();
    if (helper < 0)
        return abandon(only(UNPLACED), helper);
    int error = publish_unplaced(helper);
    usp_sys_close(helper);
    return error;
}

/* Adds every image that shares a provider with one in the set. */
static image_set with_relatives(image_set set)
{
    for (image_set before = 0; set != before;) {
        before = set;
        for (struct usp_provider *each = usp_registry.providers; each; each = each->next)
            if (images_of(each) & set)
                set |= images_of(each);
    }
    return set;
}

void usp_backend_withdraw(struct usp_provider *provider)
{
    if (!images_of(provider))
        return;
    int helper = usp_dof_helper_open();
    if (helper >= 0 && add_anchor(helper) == 0) {
        image_set set = with_relatives(images_of(provider) | overdue);
        for (struct usp_probe *probe = provider->probes; probe; probe = probe->next)
            evict(probe);
        set_images(provider, 0);
        remove_images(helper, set);
        add_images(helper, set);
    } else {
        /* The probes stay listed, but are disconnected and so never fire. */
        overdue |= images_of(provider);
    }
    if (helper >= 0)
        usp_sys_close(helper);
}

/* Sites that the kernel could not be made to forget are never used again. */
void usp_backend_release(USP_UNUSED struct usp_provider *provider)
{
}

/* The kernel gives the child the same images under the same generations, and clears its traps. */
void usp_backend_forked(USP_UNUSED bool in_child)
{
}

void usp_backend_fire_doorbell(void)
{
}
