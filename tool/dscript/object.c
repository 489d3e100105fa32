/*
 * A cross-build rarely tells dtrace what it is building for, so the object is modelled on the first
 * of its companions; failing that, on what $CC makes; failing that, on this program.
 */
#include "dscript/object.h"

#include <elf.h>
#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "dscript/toolchain.h"

void object_kind_clear(struct object_kind *kind)
{
    g_clear_pointer(&kind->properties, g_bytes_unref);
}

/* Archives, libtool's .lo files and bitcode are passed too, and say nothing. */
static bool model_on_file(const char *path, struct object_kind *kind, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (!file)
        return false;
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    if (!kind->machine && !elf_object_read_kind(bytes, kind))
        mach_object_read_kind(bytes, kind);
    return true;
}

static bool model_on_compiler(const char *compiler, struct object_kind *kind, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("unspool-dtrace-XXXXXX", error);
    if (!folder)
        return false;
    g_autofree char *object = g_build_filename(folder, "empty.o", NULL);
    g_autofree char *command = g_strjoin(" ", compiler, g_getenv("CFLAGS"), NULL);
    const char *arguments[] = {"-w", "-fno-lto", "-c", "-xc", "/dev/null", "-o", object, NULL};
    bool done =
        toolchain_run(command, arguments, NULL, error) && model_on_file(object, kind, error);
    if (!done)
        g_prefix_error(error, "cannot learn from $CC what kind of object to write: ");

    /* Flags such as -MD and --coverage leave files beside the object. */
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        unlink(path);
    }
    rmdir(folder);
    return done;
}

static bool model_on_host(const struct object_request *request, struct object_kind *kind,
                          GError **error)
{
    if (request->target != &apple_target)
        return model_on_file("/proc/self/exe", kind, error);
    struct utsname host;
    uname(&host);
    const char *architecture = request->architecture ? request->architecture : host.machine;
    return mach_object_kind_of(architecture, kind) ||
           FAIL(error, EINVAL, "macOS does not run on `%s`; pass -arch arm64 or -arch x86_64",
                architecture);
}

static bool narrow_to_32_bits(struct object_kind *kind, GError **error)
{
    if (!kind->is_64_bit)
        return true;
    if (kind->mach_o || kind->machine != EM_X86_64)
        return FAIL(error, EINVAL, "-32 alone does not say which machine; pass a 32-bit object");
    object_kind_clear(kind);
    *kind = (struct object_kind){.machine = EM_386};
    return true;
}

static bool choose_kind(const struct object_request *request, struct object_kind *kind,
                        GError **error)
{
    for (char **path = request->companions; *path; path++)
        if (!model_on_file(*path, kind, error))
            return false;
    if (kind->machine)
        return true;

    const char *compiler = g_getenv("CC");
    if (compiler && *compiler && !request->architecture &&
        !model_on_compiler(compiler, kind, error))
        return false;
    return (kind->machine || model_on_host(request, kind, error)) &&
           (request->bits != 32 || narrow_to_32_bits(kind, error));
}

static GPtrArray *list_semaphores(const dscript *script, const struct dtarget *target)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; target == &sdt_target && i < script->providers->len; i++) {
        const struct dprovider *provider = script->providers->pdata[i];
        for (unsigned j = 0; j < provider->probes->len; j++)
            g_ptr_array_add(names, sdt_semaphore_name(provider, provider->probes->pdata[j]));
    }
    return names;
}

GBytes *object_write(const dscript *script, const struct object_request *request, GError **error)
{
    __attribute__((cleanup(object_kind_clear))) struct object_kind kind = {0};
    if (!choose_kind(request, &kind, error))
        return NULL;
    if (kind.mach_o)
        return mach_object_write(&kind);
    g_autoptr(GPtrArray) semaphores = list_semaphores(script, request->target);
    return elf_object_write(&kind, semaphores, error);
}
