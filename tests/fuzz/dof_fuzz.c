/* The files whose probes can be listed: DOF, the Mach-O files that hold it, and SDT notes. */
#include "base/mach_o.h"
#include "fuzz.h"
#include "probe/dof.h"
#include "probes/file.h"
#include "probes/print.h"

void fuzz(const uint8_t *bytes, size_t size)
{
    g_autoptr(GPtrArray) listing = listing_new();
    g_autoptr(GError) error = NULL;
    if (!probes_of_file(fuzz_file(bytes, size), listing, &error)) {
        fuzz_check_printable(error->message);
        return;
    }
    listing_tidy(listing);
    for (guint i = 0; i < listing->len; i++) {
        const struct listed_probe *probe = listing->pdata[i];
        fuzz_check_printable(probe->provider);
        fuzz_check_printable(probe->name);
    }
    listing_print_table(listing, fuzz_nowhere());
    listing_print_json(listing, fuzz_nowhere());
}

void fuzz_make_seeds(void)
{
    static struct {
        struct mach_header header;
        struct segment_command segment;
        struct section_header section;
        uint64_t image[256];
    } file;
    const struct usp_dof_probe probes[] = {
        {"shop", "main", "sold", 2, {"char *", "int32_t"}, &file, &file},
        {"bank", "main", "idle", .fire = &file, .enabled = &file},
    };
    struct usp_dof_plan plan = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
        usp_dof_plan_add(&plan, &probes[i]);
    struct usp_dof_writer writer;
    usp_dof_start(&writer, file.image, &plan);
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
        usp_dof_add(&writer, &probes[i]);
    size_t size = usp_dof_plan_size(&plan), offset = offsetof(typeof(file), image);
    fuzz_add_seed(file.image, size);

    file.header = (struct mach_header){.magic = MH_MAGIC_64, .commands = 1};
    file.segment =
        (struct segment_command){{LC_SEGMENT_64, offset - sizeof file.header}, .sections = 1};
    file.section = (struct section_header){.size = size, .offset = offset, .flags = S_DTRACE_DOF};
    fuzz_add_seed(&file, offset + size);
}
