/* What the writer of recordings is given, the loader gives back. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "output/mapping_ids.h"
#include "profile/profile.h"
#include "profile/writer.h"
#include "unit.h"

enum {
    FREQUENCY = 1000,
    PID = 100
};

static const struct recorded_module shop = {1, "/opt/shop"};

static int fd;
static struct recording_writer *writer;
static size_t file_size;

static int begin(void **state G_GNUC_UNUSED)
{
    fd = memfd_create("recording", MFD_CLOEXEC);
    writer = recording_writer_new(fd, FREQUENCY, true);
    return 0;
}

static Profile *finish(void)
{
    json_auto_t *facts = json_pack("{sb}", "finished", true);
    recording_add_facts(writer, facts);
    assert_int_equal(recording_flush(writer), 0);
    recording_writer_free(writer);
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    file_size = status.st_size;
    Profile *profile = profile_load_descriptor(fd, NULL);
    assert_non_null(profile);
    assert_null(profile->warning);
    return profile;
}

static void add_periods(uint32_t tid, uint32_t stack, uint64_t last_millisecond, uint64_t periods)
{
    recording_add_sample(writer, &(struct recorded_sample){SECOND + last_millisecond * MILLISECOND,
                                                           PID, tid, stack, UNKNOWN_CPU,
                                                           .periods = periods, MILLISECOND});
}

/* With a stack of its own, which has its id, and a sample at that millisecond. */
static void add_leaf(uint32_t id, uint32_t module, uint64_t address, const char *name)
{
    recording_add_frame(writer, &(struct recorded_frame){id, module, address, name, FRAME_JIT});
    recording_add_stack(writer, id, &id, 1, false);
    add_periods(PID, id, id, 1);
}

static void add_line(const struct recorded_module *module, uint64_t address, const char *name,
                     uint32_t line, const char *parameters)
{
    g_autoptr(GArray) lines = source_lines_new();
    g_array_append_val(lines, ((struct source_line){g_strdup(name), g_strdup("shop.src"), line,
                                                    .parameters = g_strdup(parameters)}));
    recording_add_lines(writer, module, address, lines, true);
}

static const struct frame *leaf_of(const Profile *profile, guint sample)
{
    uint32_t stack = PROFILE_AT(profile, samples, profile_sample, sample)->stack;
    return PROFILE_AT(profile, frames, frame,
                      PROFILE_AT(profile, stacks, profile_stack, stack)->frames[0]);
}

TEST(a_crowd_of_waiters_is_small_and_keeps_its_time)
{
    enum {
        CROWD = 1000,
        WORKER = CROWD + 1,
        PERIODS = 4000,
        DELIVERY = 250,
        NAP = 50
    };
    recording_add_module(writer, &shop);
    recording_add_frame(writer, &(struct recorded_frame){1, shop.id, 1, "rest", FRAME_NATIVE});
    for (uint32_t stack = 1; stack <= 2; stack++)
        recording_add_stack(writer, stack, (uint32_t[]){1, 1}, stack, false);
    for (uint64_t now = NAP; now <= PERIODS; now += NAP) {
        add_periods(WORKER, 1 + now / NAP % 2, now, NAP);
        for (uint32_t tid = 1; tid <= CROWD && now % DELIVERY == 0; tid++)
            add_periods(tid, 1, now, DELIVERY);
        if (now % (2 * DELIVERY) == 0)
            recording_flush(writer);
    }
    g_autoptr(Profile) profile = finish();
    assert_in_range(file_size, 1, 250 * CROWD);

    uint64_t totals[WORKER + 1] = {0}, first_halves[WORKER + 1] = {0};
    for (guint i = 0; i < profile->samples->len; i++) {
        const struct profile_sample *sample = PROFILE_AT(profile, samples, profile_sample, i);
        uint64_t tid = PROFILE_AT(profile, threads, thread, sample->thread)->tid;
        totals[tid] += sample->weight;
        first_halves[tid] +=
            sample->time <= SECOND + PERIODS / 2 * MILLISECOND ? sample->weight : 0;
        assert_true(tid != WORKER || sample->weight == 1);
    }
    for (uint32_t tid = 1; tid <= WORKER; tid++) {
        assert_int_equal(totals[tid], PERIODS);
        assert_int_equal(first_halves[tid], PERIODS / 2);
    }
}

TEST(what_compresses_too_well_is_not_taken_for_a_bomb)
{
    enum {
        DEPTH = 65536
    };
    g_autofree uint32_t *frames = g_new(uint32_t, DEPTH);
    for (int i = 0; i < DEPTH; i++)
        frames[i] = 1;
    recording_add_module(writer, &shop);
    recording_add_frame(writer, &(struct recorded_frame){1, shop.id, 1, "dive", FRAME_NATIVE});
    recording_add_stack(writer, 1, frames, DEPTH, false);
    add_periods(PID, 1, 0, 1);
    g_autoptr(Profile) profile = finish();
    assert_int_equal(PROFILE_AT(profile, stacks, profile_stack, 0)->depth, DEPTH);
}

TEST(overloads_keep_their_parameters_in_any_order)
{
    const char *parameters[] = {"(int)", "(int)", "(long)", NULL, "(long)", "(int)", NULL, "(int)"};
    recording_add_module(writer, &shop);
    for (uint32_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        add_leaf(i + 1, shop.id, 100 - i, "add");
        add_line(&shop, 100 - i, "add", i + 1, parameters[i]);
        if (i % 3 == 2)
            recording_flush(writer);
    }
    g_autoptr(Profile) profile = finish();
    for (uint32_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        g_autofree char *method = parameters[i] ? g_strconcat("add", parameters[i], NULL) : NULL;
        assert_int_equal(g_strcmp0(leaf_of(profile, i)->method, method), 0);
        assert_int_equal(leaf_of(profile, i)->line, i + 1);
    }
}

/* There are more than the writer remembers, and than it holds in one batch. */
TEST(names_that_come_again_stay_right)
{
    enum {
        NAMES = 34000,
        FRAMES = NAMES + 2000
    };
    char name[16];
    recording_add_module(writer, &shop);
    for (uint32_t id = 1; id <= FRAMES; id++) {
        snprintf(name, sizeof name, "f%u", id % NAMES);
        add_leaf(id, shop.id, id, name);
    }
    g_autoptr(Profile) profile = finish();
    assert_int_equal(profile->samples->len, FRAMES);
    for (uint32_t id = 1; id <= FRAMES; id++) {
        snprintf(name, sizeof name, "f%u", id % NAMES);
        uint32_t function = leaf_of(profile, id - 1)->function;
        assert_string_equal(PROFILE_AT(profile, functions, function, function)->name, name);
    }
}

TEST(generated_code_shares_mappings_but_no_address_in_one)
{
    const uint64_t addresses[] = {16, 32, 16, 48, 16};
    struct mapping_ids *mappings = mapping_ids_new(writer);
    for (uint32_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        g_autoptr(Module) module = module_new_bare(FRAME_JIT, JIT_PATH);
        struct layers *layers = mapping_ids_layers(mappings, module);
        uint32_t id = layers_id(layers, mapping_ids_place(mappings, layers, module, addresses[i]));
        add_leaf(i + 1, id, addresses[i], "compiled");
        add_line(&(struct recorded_module){id, JIT_PATH}, addresses[i], "compiled", i + 1, NULL);
        layers_unref(layers);
    }
    mapping_ids_free(mappings);
    g_autoptr(Profile) profile = finish();
    assert_int_equal(profile->modules->len, 3);
    for (uint32_t i = 0; i < G_N_ELEMENTS(addresses); i++)
        assert_int_equal(leaf_of(profile, i)->line, i + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_crowd_of_waiters_is_small_and_keeps_its_time, begin),
        cmocka_unit_test_setup(what_compresses_too_well_is_not_taken_for_a_bomb, begin),
        cmocka_unit_test_setup(overloads_keep_their_parameters_in_any_order, begin),
        cmocka_unit_test_setup(names_that_come_again_stay_right, begin),
        cmocka_unit_test_setup(generated_code_shares_mappings_but_no_address_in_one, begin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
