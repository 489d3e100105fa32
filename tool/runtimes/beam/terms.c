#include "runtimes/terms.h"

#define CODE "^\\[beam\\]$"
#define EMULATOR "/beam\\.(\\w+\\.)?(smp|emu|jit)$"
#define ELIXIR(modules) "^(anonymous fn/\\d+ in )?(" modules ")\\."

/* A module does not say which application it came from, so others' are known by their names. */
static const struct code_pattern origins[] = {
    {ORIGIN_RUNTIME, CODE, .name = "^\\[|^erts_beamasm:|^\\w+$"},
    {ORIGIN_DEPENDENCY, CODE, .file = "(^|/)(deps|_build/[^/]+/(lib|plugins))/"},
    {ORIGIN_DEPENDENCY, CODE,
     .name = "^(cow(boy)?|ranch|gun|hackney|jsx|jiffy|lager|poolboy|rebar3?|telemetry)(_\\w+)?:"},
    {ORIGIN_DEPENDENCY, CODE,
     .name = ELIXIR("Absinthe|Bandit|Broadway|DBConnection|Decimal|Ecto|Finch|GenStage|Gettext|"
                    "Jason|Mint|MyXQL|Nimble\\w+|Nx|Oban|Phoenix|Plug|Poison|Postgrex|Req|"
                    "ThousandIsland")},
    /* OTP is built so that its files have no folder. */
    {ORIGIN_STANDARD, CODE, "^[^/]*$|/(lib/[a-z_]+(-[0-9.]+)?|erts/preloaded)/(src|include)/",
     "^((erl|erts|prim|beam|v3|sys|core|cerl|gen|logger|inet6?|ssl|tls|dtls|ssh|http[cd]?|"
     "mnesia|dets|disk_log|dialyzer|eunit|ct|xmerl|asn1|pubkey|code|file|application|user|"
     "global|net|supervisor|io|io_lib|unicode|digraph|shell|socket|error|edlin|group|kernel|crypto|"
     "qlc|dist|"
     "raw_file_io|sasl|release_handler|systools)(_\\w+)?|erlang|init|"
     "lists|maps|sets|ordsets|orddict|dict|gb_sets|gb_trees|array|queue|proplists|sofs|string|"
     "binary|re|ets|math|rand|timer|calendar|base64|json|uri_string|filename|filelib|proc_lib|"
     "os|e?rpc|pg|zlib|zip|zstd|public_key|persistent_term|atomics|counters|"
     "compile|epp|escript|yecc|leex|ms_transform|otp_internal|standard_error|c|eval_bits|"
     "argparse|alarm_handler|heart|ram_file|seq_trace|local_(tcp|udp)):"},
    {ORIGIN_STANDARD, CODE, .name = "^elixir(_\\w+)?:"},
    {ORIGIN_STANDARD, CODE,
     .name = ELIXIR("Access|Agent|Application|Atom|Base|Bitwise|Calendar|Code|Collectable|Config|"
                    "Date|DateTime|Duration|DynamicSupervisor|EEx|Enum|Enumerable|ExUnit|Exception|"
                    "File|Float|Function|GenServer|IEx|IO|Inspect|Integer|JSON|Kernel|Keyword|List|"
                    "Logger|Macro|Map|MapSet|Mix|Module|NaiveDateTime|OptionParser|"
                    "PartitionSupervisor|Path|Port|Process|Protocol|Range|Record|Regex|Registry|"
                    "Stream|String|StringIO|Supervisor|System|Task|Time|Tuple|URI|Version")},
    {ORIGIN_RUNTIME, EMULATOR "|/erts-[0-9.]+/bin/"},
    {ORIGIN_STANDARD, "/erlang/lib/[a-z0-9_]+-[0-9.]+/priv/"},
    {0},
};

static const struct code_pattern roles[] = {
    {ROLE_GC, EMULATOR,
     .name = "^(erts_garbage_collect\\w*|garbage_collect|erts_gc_after_bif_call\\w*|"
             "erts_execute_dirty_system_task)$"},
    {ROLE_COMPILE, EMULATOR,
     .name = "^(erts_(prepare|finish)_loading|(erts_internal_)?(prepare|finish)_loading_\\d)$"},
    {ROLE_DISPATCH, EMULATOR, .name = "^((fixed_)?apply|erts_find_export_entry)$"},
    {0},
};

static const struct code_pattern waits[] = {
    {TERM_IDLE, EMULATOR, .name = "^(erts_schedule|erts_check_io|erts_sys_main_thread)$"},
    {0},
};

const struct terms beam_terms = {origins, roles, .waits = waits};
