#include "profile/identity.h"

#include "profile/classifier.h"
#include "profile/spelling.h"
#include "runtimes/runtime.h"

/* Pointers to the profile's strings, and so equal if the texts are. */
struct key {
    const char *name, *scope, *home, *module;
    size_t container; /* an index plus one */
};

struct finder {
    Profile *profile;
    const struct naming *namings;
    GHashTable *functions;
    GArray *identities; /* for each function */

    /* What frames that lack a part of their key may take from others: it, or AMBIGUOUS. */
    GHashTable *homes, *scopes;
};

static const char AMBIGUOUS[] = "";

static guint hash_key(const void *pointer)
{
    const struct key *key = pointer;
    size_t hash = key->container;
    const char *parts[] = {key->name, key->scope, key->home, key->module};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        hash = hash * 1000003 + (size_t)parts[i];
    return hash ^ hash >> 32;
}

static gboolean keys_equal(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct key)) == 0;
}

static void put(GHashTable *table, struct key key, const void *value)
{
    g_hash_table_insert(table, g_memdup2(&key, sizeof key), (void *)value);
}

static void offer(GHashTable *table, struct key key, const char *value)
{
    const char *known = g_hash_table_lookup(table, &key);
    if (value ? known != value && known != AMBIGUOUS : !g_hash_table_contains(table, &key))
        put(table, key, known ? AMBIGUOUS : value);
}

static const char *sole_offer(GHashTable *table, struct key key)
{
    const char *known = g_hash_table_lookup(table, &key);
    return known == AMBIGUOUS ? NULL : known;
}

static bool has_suffix_of(const char *file, const char *const *suffixes)
{
    const char *dot = strrchr(file, '.');
    return dot && g_strv_contains(suffixes, dot);
}

/*
 * For a frame that does not say where it was declared. A native line may be in whatever was
 * included or inlined there, unless it is that of an inlined call.
 */
static bool is_in_own_file(const Profile *profile, uint32_t index)
{
    static const char *const headers[] = {".h", ".hh", ".hpp", ".inc", ".def", NULL};
    static const char *const units[] = {".c", ".cc", ".cpp", ".cxx", NULL};
    const struct frame *frame = PROFILE_AT(profile, frames, frame, index);
    bool is_call = index + 1 < profile->frames->len && frame[1].inlined;
    if (!frame->file || frame->kind != FRAME_NATIVE)
        return frame->file;
    return frame->inlined ? is_call
                          : has_suffix_of(frame->file, units) ||
                                (is_call && !has_suffix_of(frame->file, headers));
}

/*
 * NULL for code that several modules have: the C library's, which the loader, the vDSO and
 * --alloc share in; stubs; and C++ whose name says enough.
 */
static const char *module_of(const Profile *profile, const struct frame *frame, const char *name)
{
    const char *path = PROFILE_AT(profile, modules, profile_module, frame->module)->path;
    bool is_common = frame->kind == FRAME_MARKER || strstr(path, "/libc.so") ||
                     strstr(path, "/ld-linux") || g_str_equal(path, "[vdso]") ||
                     g_str_equal(path, "[allocator]") || strstr(path, "libunspool-malloc.so") ||
                     g_str_equal(name, ENTRY_STUB) || g_str_has_suffix(name, "@plt") ||
                     (strstr(name, "::") && !strstr(name, "(anonymous namespace)"));
    return is_common ? NULL : path;
}

static struct key stated_key(const struct finder *self, uint32_t index)
{
    const struct frame *frame = PROFILE_AT(self->profile, frames, frame, index);
    const struct naming *naming = &self->namings[index];
    const char *home = naming->home ?: is_in_own_file(self->profile, index) ? frame->file : NULL;
    bool is_entry =
        g_str_equal(naming->name, ENTRY_STUB) && (!home || g_str_has_suffix(home, ".S"));
    return (struct key){naming->name, naming->scope, is_entry ? NULL : home,
                        module_of(self->profile, frame, naming->name)};
}

static bool is_part(const char *name)
{
    FOR_EACH_RUNTIME (runtime)
        if (runtime->terms && g_strcmp0(name, runtime->terms->part) == 0)
            return true;
    return false;
}

static struct key whole_key(const struct finder *self, uint32_t index)
{
    struct key key = stated_key(self, index);
    const struct frame *frame = PROFILE_AT(self->profile, frames, frame, index);
    if (!key.home &&
        g_hash_table_contains(self->scopes, &(struct key){key.name, .home = frame->file}))
        key.home = frame->file;
    if (!key.home && !g_str_equal(key.name, ENTRY_STUB))
        key.home = sole_offer(self->homes, (struct key){key.name, .module = key.module});
    key.scope = key.scope ?: sole_offer(self->scopes, (struct key){key.name, .home = key.home});
    key.module = key.home ? NULL : key.module;
    /* An inlined frame follows its caller. */
    if (frame->inlined && is_part(key.name))
        key.container = profile_function_of(self->profile, index - 1)->container + 1;
    return key;
}

static uint32_t find_function(struct finder *self, struct key key, const struct frame *frame)
{
    GArray *functions = self->profile->functions;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(self->functions, &key));
    if (number)
        return number - 1;
    uint32_t index = functions->len;
    put(self->functions, key, GUINT_TO_POINTER(index + 1));
    struct function function = {key.name,
                                frame->module,
                                frame->kind,
                                .bare_name = key.name,
                                .file = frame->file,
                                .whole = index,
                                .container = key.container ? key.container - 1 : index};
    g_array_append_val(functions, function);
    struct function_identity identity = {key.scope, key.home};
    if (key.container)
        identity.scope = g_array_index(functions, struct function, function.container).bare_name;
    g_array_append_val(self->identities, identity);
    return index;
}

/* How many samples have each frame in their stack. */
static uint64_t *weigh_frames(const Profile *profile)
{
    g_autofree uint64_t *by_stack = g_new0(uint64_t, profile->stacks->len);
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        by_stack[sample->stack] += sample->weight;
    }
    uint64_t *weights = g_new0(uint64_t, profile->frames->len);
    for (guint i = 0; i < profile->stacks->len; i++) {
        const struct profile_stack *stack = PROFILE_AT(profile, stacks, profile_stack, i);
        for (uint32_t depth = 0; depth < stack->depth; depth++)
            weights[stack->frames[depth]] += by_stack[i];
    }
    return weights;
}

/* A function may be inlined into many modules, and the first to be met may hardly matter. */
static void place_functions(struct finder *self)
{
    Profile *profile = self->profile;
    g_autofree uint64_t *weights = weigh_frames(profile);
    g_autofree uint64_t *hottest = g_new0(uint64_t, profile->functions->len);
    const struct profile_module *modules = (const struct profile_module *)profile->modules->data;
    for (guint i = 0; i < profile->frames->len; i++) {
        const struct frame *frame = PROFILE_AT(profile, frames, frame, i);
        struct function *function = PROFILE_AT(profile, functions, function, frame->function);
        struct function_identity *identity =
            &g_array_index(self->identities, struct function_identity, frame->function);
        if (weights[i] && hottest[frame->function] &&
            modules[frame->module].path != modules[function->module].path)
            function->has_other_modules = true;
        identity->is_sampled |= weights[i] > 0;
        if (frame->file &&
            (!function->file || frame->file == identity->home ||
             (function->file != identity->home && weights[i] > hottest[frame->function])))
            function->file = frame->file;
        if (weights[i] > hottest[frame->function]) {
            hottest[frame->function] = weights[i];
            function->module = frame->module;
            function->kind = frame->kind;
        }
    }
}

static void classify_functions(const struct finder *self)
{
    g_autoptr(Classifier) classifier = classifier_new();
    for (guint i = 0; i < self->profile->functions->len; i++) {
        struct function *function = PROFILE_AT(self->profile, functions, function, i);
        const char *module =
            PROFILE_AT(self->profile, modules, profile_module, function->module)->path;
        function->origin = ORIGIN_RUNTIME;
        if (function->kind == FRAME_KERNEL || function->kind == FRAME_MARKER)
            continue;
        function->origin = classifier_origin(classifier, module, function->file, function->name);
        function->role = classifier_role(classifier, module, function->name);
    }
}

void profile_find_functions(Profile *profile, const struct naming *namings)
{
    g_autoptr(GHashTable) functions = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
    g_autoptr(GHashTable) homes = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
    g_autoptr(GHashTable) scopes = g_hash_table_new_full(hash_key, keys_equal, g_free, NULL);
    g_autoptr(GArray) identities = g_array_new(FALSE, FALSE, sizeof(struct function_identity));
    struct finder self = {profile, namings, functions, identities, homes, scopes};
    for (guint i = 0; i < profile->frames->len; i++) {
        struct key key = stated_key(&self, i);
        offer(homes, (struct key){key.name, .module = key.module}, key.home);
        offer(scopes, (struct key){key.name, .home = key.home}, key.scope);
    }
    for (guint i = 0; i < profile->frames->len; i++) {
        struct frame *frame = PROFILE_AT(profile, frames, frame, i);
        frame->function = find_function(&self, whole_key(&self, i), frame);
    }
    place_functions(&self);
    classify_functions(&self);
    profile_spell_functions(profile, (const struct function_identity *)identities->data);
}
