#include "views/memory_peaks.h"

#include "views/amounts.h"
#include "views/columns.h"
#include "views/totals.h"

struct peak {
    uint64_t resident, heap; /* 0 if unknown */
    uint32_t pid;
    const char *name;
};

static int compare_peaks(const void *one, const void *other)
{
    return compare_descending(((const struct peak *)one)->resident,
                              ((const struct peak *)other)->resident);
}

/* Of each process, largest first. */
static GArray *find_peaks(const Profile *profile)
{
    GArray *peaks = g_array_new(FALSE, FALSE, sizeof(struct peak));
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->memory->len; i++) {
        const struct memory_reading *reading = PROFILE_AT(profile, memory, memory_reading, i);
        if (reading->bytes == 0)
            continue;
        guint number =
            GPOINTER_TO_UINT(g_hash_table_lookup(numbers, GUINT_TO_POINTER(reading->pid)));
        if (!number) {
            struct peak first = {.pid = reading->pid, reading->process_name};
            number = g_array_append_val(peaks, first)->len;
            g_hash_table_insert(numbers, GUINT_TO_POINTER(reading->pid), GUINT_TO_POINTER(number));
        }
        struct peak *peak = &g_array_index(peaks, struct peak, number - 1);
        uint64_t *most = reading->series == MEMORY_HEAP ? &peak->heap : &peak->resident;
        *most = MAX(*most, reading->bytes);
    }
    g_array_sort(peaks, compare_peaks);
    return peaks;
}

/* The largest process's. It has no name if only the command's end told of it. */
static struct peak largest_of(const Profile *profile, const GArray *peaks)
{
    struct peak largest = peaks->len ? g_array_index(peaks, struct peak, 0) : (struct peak){0};
    return profile->unplaced_peak > largest.resident ? (struct peak){profile->unplaced_peak}
                                                     : largest;
}

static uint64_t largest_heap(const GArray *peaks)
{
    uint64_t most = 0;
    for (guint i = 0; i < peaks->len; i++)
        most = MAX(most, g_array_index(peaks, struct peak, i).heap);
    return most;
}

bool has_memory_peak(const Profile *profile)
{
    g_autoptr(GArray) peaks = find_peaks(profile);
    return largest_of(profile, peaks).resident > 0;
}

void print_memory_peak(const Profile *profile, FILE *out)
{
    g_autoptr(GArray) peaks = find_peaks(profile);
    struct peak largest = largest_of(profile, peaks);
    if (largest.resident == 0)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "Peak memory: %s resident",
                    amount_in_bytes((double)largest.resident).text);
    if (largest_heap(peaks))
        g_string_append_printf(text, ", %s of heap",
                               amount_in_bytes((double)largest_heap(peaks)).text);
    if (peaks->len > 1 || !largest.name)
        g_string_append(text, ", in the largest process");
    if (peaks->len > 1 && largest.name && *largest.name)
        g_string_append_printf(text, " (%s)", largest.name);
    print_fitted(out, text->str, page_width(out));
    fputc('\n', out);
}

static json_t *bytes_json(uint64_t bytes)
{
    return bytes ? json_integer((json_int_t)bytes) : json_null();
}

json_t *memory_json(const Profile *profile)
{
    g_autoptr(GArray) peaks = find_peaks(profile);
    json_t *processes = json_array();
    for (guint i = 0; i < peaks->len; i++) {
        const struct peak *peak = &g_array_index(peaks, struct peak, i);
        json_array_append_new(processes,
                              json_pack("{sI ss so so}", "pid", (json_int_t)peak->pid, "name",
                                        peak->name, "peak_resident", bytes_json(peak->resident),
                                        "peak_heap", bytes_json(peak->heap)));
    }
    return json_pack("{so so so}", "peak_resident", bytes_json(largest_of(profile, peaks).resident),
                     "peak_heap", bytes_json(largest_heap(peaks)), "processes", processes);
}
