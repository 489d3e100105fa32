#include "views/numbering.h"

/* GLib's own hash of a pointer drops the high half, which would put all siblings together. */
static guint hash_key(const void *key)
{
    return GPOINTER_TO_SIZE(key) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

Numbering *numbering_new(void)
{
    Numbering *numbering = g_new(Numbering, 1);
    *numbering =
        (Numbering){g_array_new(FALSE, FALSE, sizeof(uint64_t)), g_hash_table_new(hash_key, NULL)};
    return numbering;
}

void numbering_free(Numbering *numbering)
{
    g_array_unref(numbering->keys);
    g_hash_table_unref(numbering->numbers);
    g_free(numbering);
}

bool numbering_add(Numbering *numbering, uint64_t key, uint32_t *number)
{
    *number = GPOINTER_TO_UINT(g_hash_table_lookup(numbering->numbers, GSIZE_TO_POINTER(key))) - 1;
    if (*number != UINT32_MAX)
        return false;
    *number = numbering->keys->len;
    g_array_append_val(numbering->keys, key);
    g_hash_table_insert(numbering->numbers, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(*number + 1));
    return true;
}
