#include "profile/classifier.h"

#include "runtimes/runtime.h"

enum {
    MAX_REMEMBERED = 65536
};

#define KERNEL "^\\[kernel\\]$"
#define LIBC "/(libc|libpthread|ld-musl)[-.]"
#define LIBC_CALL(names) "^_*(GI_+)?(libc_)?(" names ")$"

static const struct code_pattern native_origins[] = {
    {ORIGIN_RUNTIME, .name = "^_start$|@plt$"},
    {ORIGIN_RUNTIME, "^\\[", .name = "^\\["},
    {ORIGIN_RUNTIME, "^\\[allocator]$|libunspool-malloc\\.so$"},
    {ORIGIN_STANDARD, "/(lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|c\\+\\+(abi)?)|ld)[-.]|^\\[vdso"},
    {ORIGIN_STANDARD, .file = "^/usr/include/|/include/c\\+\\+/|/lib/(gcc|clang)/|^/rustc/"},
    {ORIGIN_STANDARD, .name = "^<?(std|core|alloc|__gnu_cxx)::"},
    {ORIGIN_DEPENDENCY, .file = "/\\.cargo/|/(third_party|vendor|_deps|conda(-bld)?)/"},
    {ORIGIN_DEPENDENCY, "^(/usr)?/(s?bin|lib(64|exec)?)/"},
    {ORIGIN_DEPENDENCY, "/lib(64)?/[^/]*\\.so", "^$"},
    {0},
};

static const struct code_pattern native_roles[] = {
    {ROLE_GC, .name = "^\\Q" GC_LANDMARK "\\E$"},
    {ROLE_BLOCKS, LIBC,
     .name = "poll|select|sleep|wait|futex|^syscall$|^(__libc_)?(read|recv|accept|pause)"},
    {0},
};

static const struct code_pattern native_waits[] = {
    {TERM_SYSTEM | WAIT_CPU, "^\\[", .name = "^\\[(incomplete: )?waiting for a CPU\\]$"},

    {TERM_SYSTEM | WAIT_LOCK, KERNEL, .name = "futex|_sys_(flock|semop|semtimedop)$|^fcntl_setlk"},
    {TERM_SYSTEM | WAIT_SLEEP, KERNEL, .name = "nanosleep"},
    {TERM_SYSTEM | WAIT_CHILD, KERNEL, .name = "^do_wait$|_sys_(wait4|waitid|vfork)$|vfork_done"},
    {TERM_SYSTEM | WAIT_POLL, KERNEL, .name = "^(ep_poll|do_epoll_wait|do_sys_poll|do_select)\\b"},
    {TERM_SYSTEM | WAIT_SIGNAL, KERNEL, .name = "sigtimedwait|sigsuspend|_sys_pause$"},
    {TERM_SYSTEM | WAIT_PAGING, KERNEL, .name = "^(\\w*exc_page_fault|do_page_fault)$"},
    {TERM_SYSTEM | WAIT_PIPE, KERNEL,
     .name = "^((anon_|fifo_)?pipe_(read|write|wait\\w*)|fifo_open)$"},
    {TERM_SYSTEM | WAIT_TERMINAL, KERNEL, .name = "^(n_)?tty_(read|write)$"},
    {TERM_SYSTEM | WAIT_NETWORK, KERNEL,
     .name = "^(sock_(read|write)_iter|(tcp|udp|unix_stream)_(send|recv)msg)$|"
             "_sys_(accept|connect|recv|send(to|msg|mmsg))"},
    {TERM_SYSTEM | WAIT_FILE, KERNEL,
     .name = "^(io_schedule|filemap_|iomap_|blkdev_|jbd2_|balance_dirty_pages|(ext4|xfs|btrfs|f2fs|"
             "nfs4?|fuse|v9fs|ovl)_)|_sys_(f(data)?sync|m?sync(fs)?)$"},

    {TERM_SYSTEM | WAIT_LOCK, LIBC,
     .name = "futex|lll_lock_wait|pthread_(cond_|mutex_|rwlock_|barrier_|\\w*join)|sem_\\w*wait"},
    {TERM_SYSTEM | WAIT_SLEEP, LIBC, .name = "sleep"},
    {TERM_SYSTEM | WAIT_CHILD, LIBC, .name = LIBC_CALL("wait(4|pid|id)?")},
    {TERM_SYSTEM | WAIT_POLL, LIBC, .name = LIBC_CALL("p?poll|p?select|epoll_p?wait2?")},
    {TERM_SYSTEM | WAIT_SIGNAL, LIBC, .name = LIBC_CALL("pause|sig(suspend|(timed)?wait)")},
    {TERM_SYSTEM | WAIT_NETWORK, LIBC,
     .name = LIBC_CALL("accept4?|connect|(recv|send)(from|to|m?msg)?")},
    {TERM_SYSTEM | WAIT_FILE, LIBC, .name = LIBC_CALL("f(data)?sync|m?sync|p(read|write)(64)?")},
    {0},
};

/* Most functions are ruled out by their module, so the patterns that it leaves are remembered. */
struct pattern_list {
    GPtrArray *patterns;
    GHashTable *by_module;
};

struct classifier {
    struct pattern_list origins, roles, waits;
    GHashTable *compiled; /* by the address of the text */
};

static void add_patterns(struct pattern_list *list, const struct code_pattern *each)
{
    for (; each && (each->module || each->file || each->name); each++)
        g_ptr_array_add(list->patterns, (void *)each);
}

static struct pattern_list list_new(void)
{
    return (struct pattern_list){
        g_ptr_array_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref)};
}

static void list_clear(struct pattern_list *list)
{
    g_ptr_array_unref(list->patterns);
    g_hash_table_unref(list->by_module);
}

Classifier *classifier_new(void)
{
    Classifier *self = g_new(Classifier, 1);
    *self = (Classifier){list_new(), list_new(), list_new(),
                         g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_regex_unref)};
    FOR_EACH_RUNTIME (runtime) {
        add_patterns(&self->origins, runtime->terms ? runtime->terms->origins : NULL);
        add_patterns(&self->roles, runtime->terms ? runtime->terms->roles : NULL);
        add_patterns(&self->waits, runtime->terms ? runtime->terms->waits : NULL);
    }
    add_patterns(&self->origins, native_origins);
    add_patterns(&self->roles, native_roles);
    add_patterns(&self->waits, native_waits);
    return self;
}

void classifier_free(Classifier *self)
{
    list_clear(&self->origins);
    list_clear(&self->roles);
    list_clear(&self->waits);
    g_hash_table_unref(self->compiled);
    g_free(self);
}

static bool matches(Classifier *self, const char *pattern, const char *text)
{
    if (!pattern)
        return true;
    GRegex *regex = g_hash_table_lookup(self->compiled, pattern);
    if (!regex)
        g_hash_table_insert(self->compiled, (void *)pattern,
                            regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL));
    return g_regex_match(regex, text, 0, NULL);
}

static const GPtrArray *patterns_for(Classifier *self, struct pattern_list *list,
                                     const char *module)
{
    GPtrArray *left = g_hash_table_lookup(list->by_module, module);
    if (left)
        return left;
    if (g_hash_table_size(list->by_module) >= MAX_REMEMBERED)
        g_hash_table_remove_all(list->by_module);
    g_hash_table_insert(list->by_module, g_strdup(module), left = g_ptr_array_new());
    for (guint i = 0; i < list->patterns->len; i++)
        if (matches(self, ((struct code_pattern *)list->patterns->pdata[i])->module, module))
            g_ptr_array_add(left, list->patterns->pdata[i]);
    return left;
}

static int meaning_of(Classifier *self, const GPtrArray *patterns, const char *file,
                      const char *name)
{
    for (guint i = 0; i < patterns->len; i++) {
        const struct code_pattern *pattern = patterns->pdata[i];
        if (matches(self, pattern->file, file ?: "") && matches(self, pattern->name, name))
            return pattern->meaning;
    }
    return 0;
}

enum origin classifier_origin(Classifier *self, const char *module, const char *file,
                              const char *name)
{
    return meaning_of(self, patterns_for(self, &self->origins, module), file, name);
}

enum role classifier_role(Classifier *self, const char *module, const char *name)
{
    return meaning_of(self, patterns_for(self, &self->roles, module), NULL, name);
}

unsigned classifier_wait(Classifier *self, const char *module, const char *file, const char *name)
{
    return meaning_of(self, patterns_for(self, &self->waits, module), file, name);
}

void role_search_add(struct role_search *search, enum role role, enum frame_kind kind,
                     bool is_inlined)
{
    search->has_kernel_frames |= kind == FRAME_KERNEL;
    if (kind == FRAME_KERNEL || kind == FRAME_MARKER)
        return;
    if (role > ROLE_DISPATCH ||
        !(role == ROLE_DISPATCH ? search->is_past_program : search->is_past_leaf))
        search->role = MAX(search->role, role);
    search->is_past_leaf |= !is_inlined;
    search->is_past_program |= kind != FRAME_NATIVE;
}

/* The page faults of a collection or a compilation are part of it, as runtimes count them. */
enum activity activity_of(struct role_search found, bool in_kernel, bool is_waiting)
{
    if (is_waiting)
        return ACTIVITY_WAIT;
    if (found.role > ROLE_DISPATCH)
        return found.role == ROLE_GC ? ACTIVITY_GC : ACTIVITY_COMPILE;
    if (in_kernel || found.has_kernel_frames)
        return ACTIVITY_KERNEL;
    return found.role >= ROLE_CALLS ? ACTIVITY_DISPATCH : ACTIVITY_CODE;
}
