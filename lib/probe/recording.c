/* A recorder takes a probe's hits as it takes spans, through its pool: no site, trap or publishing.
 *
 * A gate's `recorder` byte says only that it is worth asking. The answer is the probe's verdict,
 * which comes from the recorder's patterns and lasts as long as its pool. So the byte may be set
 * in vain, and may be shared, as the doorbell's is by all unpublished probes.
 *
 * A recorder that attaches invites the program, and then sets the byte for the probes that exist.
 * The library connects a probe, and then sets the byte if it has been invited. One of the two sees
 * what the other did. Only the library clears the byte, when a check finds that nobody is there, so
 * a recorder that is killed has nothing to undo.
 */
#include "probe/recording.h"

#include <string.h>

#include "probe/backend.h"
#include "probe/patterns.h"
#include "trace/recorder.h"

static uint64_t patterns_matching(const struct usp_probe *probe)
{
    return usp_patterns_match(usp_recorder_probes(), probe->provider->name, probe->name);
}

static uint32_t observers(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    return gate() & (GATE_RECORDER | GATE_ASKED);
}

void usp_recording_offer(struct usp_probe *first)
{
    if (!observers())
        return;
    uint64_t all_matched = 0;
    for (struct usp_probe *probe = first; probe; probe = probe->next) {
        uint64_t matched = patterns_matching(probe);
        if (matched && (probe->site || probe->gate == &usp_doorbell))
            USP_STORE(probe->gate->recorder, 1);
        all_matched |= matched;
    }
    struct pool *pool =
        all_matched && usp_emitter_find_recorder() ? usp_pool_get(SESSION_RECORDER) : NULL;
    if (pool) {
        pool->view.header->matched |= all_matched;
        usp_pool_put(pool);
    }
}

/* Another recorder may have come since the pool with this serial number was found, or none was. */
static void lower(union usp_gate *gate, uint32_t serial)
{
    USP_STORE(gate->recorder, 0);
    if (observers() && usp_emitter_find_recorder() != serial)
        USP_STORE(gate->recorder, 1);
}

bool usp_recording_decide(struct usp_probe *probe, union usp_gate *gate, uint32_t serial)
{
    uint32_t verdict = USP_LOAD(probe->verdict);
    if (verdict >> 1 != serial) {
        verdict = serial << 1 | (serial && patterns_matching(probe));
        USP_STORE(probe->verdict, verdict);
    }
    if (!(verdict & 1) && (!serial || gate != &usp_doorbell))
        lower(gate, serial);
    return verdict & 1;
}

enum usp_passage usp_recording_passage(const struct usp_parameters *parameters)
{
    if (parameters->count > USP_FXT_MAX_ARGS)
        return USP_CONVERTED;
    bool is_as_passed =
        sizeof(void *) == sizeof(uint64_t) && parameters->count <= USP_REGISTER_WORDS;
    for (unsigned i = 0; i < parameters->count; i++) {
        enum usp_type type = parameters->types[i];
        if (type == USP_TYPE_FLOAT || type == USP_TYPE_STRING)
            return USP_CONVERTED;
        is_as_passed &= type != USP_TYPE_DOUBLE && usp_types[type].size >= sizeof(int);
    }
    return is_as_passed ? USP_AS_PASSED : USP_AS_TRACED;
}

static usp_fxt_arg argument_of(const struct usp_signature *signature, unsigned index, uint64_t bits)
{
    static const char numbered[USP_FXT_MAX_ARGS][sizeof "arg10"] = {
        "arg0", "arg1", "arg2",  "arg3",  "arg4",  "arg5",  "arg6",  "arg7",
        "arg8", "arg9", "arg10", "arg11", "arg12", "arg13", "arg14",
    };
    static const usp_fxt_arg_type types[] = {
        [USP_TYPE_INT8... USP_TYPE_INT32] = USP_FXT_INT32,
        [USP_TYPE_INT64] = USP_FXT_INT64,
        [USP_TYPE_UINT8... USP_TYPE_UINT32] = USP_FXT_UINT32,
        [USP_TYPE_UINT64] = USP_FXT_UINT64,
        [USP_TYPE_BOOL] = USP_FXT_BOOL,
        [USP_TYPE_FLOAT... USP_TYPE_DOUBLE] = USP_FXT_DOUBLE,
        [USP_TYPE_STRING] = USP_FXT_STRING,
        [USP_TYPE_POINTER] = USP_FXT_POINTER,
    };
    enum usp_type type = signature->types[index];
    usp_fxt_string name = {signature->text + signature->names[index].start,
                           signature->names[index].length};
    usp_fxt_arg argument = {
        name.size ? name : usp_fxt_text(numbered[index]), types[type], {.u = bits}};
    if (type == USP_TYPE_STRING) {
        argument.value.s = usp_recorder_string((const char *)bits, CHUNK_WORDS * FXT_WORD);
    } else if (type == USP_TYPE_FLOAT) {
        float real;
        memcpy(&real, &(uint32_t){bits}, sizeof real);
        argument.value.d = real;
    }
    return argument;
}

void usp_recording_fire_slowly(struct usp_probe *probe, union usp_gate *gate, const uint64_t *bits)
{
    if (!usp_recording_wants(probe, gate))
        return;
    usp_fxt_arg arguments[USP_FXT_MAX_ARGS];
    unsigned count = 0;
    for (; count < probe->signature->count && count < USP_FXT_MAX_ARGS; count++)
        arguments[count] = argument_of(probe->signature, count, bits[count]);
    usp_emit_hit(&(struct event){USP_FXT_INSTANT, .category = probe->provider->name,
                                 .name = probe->name, .args = arguments, .arg_count = count,
                                 .probe_shape = &probe->shape});
}
