"""A program that traces itself, to a file or as a flight recorder."""

import errno
import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run, tool
from timeline import (
    TRACED,
    ask_perfetto,
    conversing,
    environment,
    finished,
    losses,
    records,
    spans_in,
    traced,
)

pytestmark = pytest.mark.usefixtures("scratch")

SLICE_COUNTS = "select name || ' ' || count(*) from slice where dur >= 0 group by name"


def test_every_kind_of_event_reaches_perfetto():
    traced("start=t.fxt", "everything", "stop")
    answers = ask_perfetto(
        "t.fxt",
        slices="select printf('%s:%s@%d', category, name, depth) from slice where dur >= 0",
        args="select key || '=' || display_value from slice join args using (arg_set_id)",
        counters="select name || '=' || value from counter join track on track_id = track.id",
        flows="select a.name || '>' || b.name from flow"
        " join slice a on slice_out = a.id join slice b on slice_in = b.id",
        threads="select process.name || '/' || thread.name from thread join process using (upid)"
        " where tid > 0",
    )
    assert {key: set(rows) for key, rows in answers.items()} == {
        "slices": {"shop:checkout@0", ":ping@1", ":download@0", ":halfway@1", ":run-time@1"}
        | {":reply@0", "plain:twin@1", ":twin instant@2"},
        "args": {"int=-3", "uint=4", "real=2.5", "bool=true", "text=té", "at=0x10", "url="}
        | {"rows=5", "run-time=-1"},
        "counters": {"queue:value:0=12.0", "level:value:0=0.5"},
        "flows": {"checkout>run-time", "run-time>reply"},
        "threads": {"traced/traced", "traced/helper"},
    }


def test_300_threads_40000_names_and_a_name_of_a_megabyte():
    traced("threads=300", "names=40000", "long-name", UNSPOOL_TRACE="t.fxt")
    assert ask_perfetto(
        "t.fxt",
        threads="select count(distinct tid) from slice"
        " join thread_track on track_id = thread_track.id join thread using (utid)"
        " where thread.name = 'worker ' || extract_arg(arg_set_id, 'index') and dur >= 0",
        names="select count(distinct name) from slice where name like 'name %' and dur >= 0",
        long="select substr(name, -2) || substr(extract_arg(arg_set_id, 'c'), -2)"
        " || extract_arg(arg_set_id, 'b') from slice where name like 'éé%'",
    ) == {"threads": ["300"], "names": ["40000"], "long": ["é…é…short"]}


@pytest.mark.parametrize("mode", [["start=t.fxt"], ["flight=256"]])
def test_times_are_the_monotonic_clock(mode):
    traced(*mode, "clock=100", "dump=t.fxt")
    spans = spans_in(records("t.fxt"))
    assert len(spans) == 100
    for span in spans:
        assert (
            span["time_ns"] - 1000 < span["end"]["args"]["inside"] < span["end"]["time_ns"] + 1000
        )


def test_the_common_path_has_no_system_call_or_page_fault():
    commands = ["start=/dev/null", "faults=1000", "faults=300000"]
    result = run(tool("strace"), "-o", "calls", TRACED, *commands)
    assert result.stdout.split()[-1] == "0"
    calls = re.findall(r"^\w+", Path("calls").read_text(), re.MULTILINE)
    last = len(calls) - 1 - calls[::-1].index("getrusage")
    assert calls[last - 1] == "getrusage"


def test_a_full_buffer_drops_counts_and_keeps_the_nesting():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        with conversing(TRACED) as ask:
            for command in "buffer=256", "start=pipe", "begin=all", "nested=20000", "end":
                assert ask(command) == 0
            ask.process.stdin.close()
            os.set_blocking(pipe.fileno(), True)
            Path("t.fxt").write_bytes(pipe.read())
    events = records("t.fxt")
    spans = spans_in(events)
    assert all("end" in span for span in spans)
    # Each span or flow event is written or counted. A span that was dropped counts once.
    flows = sum(event["type"].startswith("flow") for event in events)
    cut = sum("args" in span["end"] for span in spans)
    assert losses(events) == {"trace buffer full": 1 + 5 * 20000 - len(spans) - flows + cut}


def test_threads_beyond_the_buffer_are_counted():
    traced("buffer=256", "start=t.fxt", "threads=40")
    lost = losses(records("t.fxt"))["too many threads for the trace buffer"]
    assert lost > 0 and finished("t.fxt")["thread"] + lost == 40


def test_threads_that_exit_give_their_chunks_back():
    traced("flight=256", "short-threads=500", "dump=t.fxt")
    assert finished("t.fxt")["thread"] > 10 and not losses(records("t.fxt"))


def test_invalid_events_are_counted_and_spans_still_end():
    traced("start=t.fxt", "invalid")
    assert finished("t.fxt") == {"kept": 1}
    assert losses(records("t.fxt")) == {"invalid event": 3}


def test_signal_handlers_lose_nothing():
    _, handled, worked = traced("start=t.fxt", "signals=500")
    assert handled > 0 and finished("t.fxt") == {"handler": handled, "work": worked}


@pytest.mark.parametrize(
    "commands, variable, expected",
    [
        ([], "", "db net net.dns net.tcp"),
        (["switch=-net"], "", "db net.dns net.tcp"),
        (["switch=-*", "switch=net*", "switch=-net.dns"], "", "net net.tcp"),
        (["switch=-net*", "switch=*"], "", "db net net.dns net.tcp"),
        ([], " db, net.* ", "db net.dns net.tcp"),
        (["switch=net.tcp"], "-net*", "db net.tcp"),
    ],
)
def test_categories(commands, variable, expected):
    warm_up = ["start=/dev/null", "categories", "stop"]
    results = traced(*warm_up, *commands, "start=t.fxt", "categories", UNSPOOL_CATEGORIES=variable)
    names = [event["name"] for event in records("t.fxt") if event.get("category")]
    assert names == expected.split()
    assert results[-1] == ("net" in names), "arguments are evaluated only if they are wanted"


def test_a_span_from_an_earlier_trace_ends_nothing_in_the_next():
    traced("start=a.fxt", "begin=old", "stop", "start=b.fxt", "spans=1", "end", "stop")
    assert [event["type"] for event in records("b.fxt") if "tid" in event] == ["begin", "end"]


def test_longjmp_costs_only_the_spans_that_it_leaves():
    traced("start=t.fxt", "begin=all", "jump", "spans=1", "end", "end", "spans=1")
    spans = spans_in(records("t.fxt"))
    assert [(span["name"], span["parent"], span["end"].get("args")) for span in spans] == [
        ("all", None, None),
        ("catcher", "all", None),
        ("left", "catcher", {"end lost": True}),
        ("left", "left", {"end lost": True}),
        ("work", "all", None),
        ("work", None, None),
    ]


def test_errors():
    commands = ["dump=d.fxt", "start=no/such", "buffer=1", "start=/dev/full", "flight=1"]
    assert traced(*commands, "dump=d.fxt", "spans=1", "stop", "stop", "enabled") == [
        *(-errno.ESRCH, -errno.ENOENT, -errno.EINVAL, 0, -errno.EALREADY),
        *(-errno.ESRCH, 0, -errno.ENOSPC, 0, 0),
    ]


@pytest.mark.parametrize(
    "commands", ["start=t.fxt spans=999 stop", "flight=1 spans=999 dump=t.fxt"]
)
def test_a_file_size_limit_raises_no_signal(commands):
    results = run("prlimit", "--fsize=4096", TRACED, *commands.split()).stdout.split()
    assert int(results[-1]) == -errno.EFBIG


def test_cancellation_errno_and_the_signal_mask_are_left_alone():
    assert traced("cancel=3") == [1]
    assert finished("cancel.fxt") == finished("cancel-dump.fxt") == {"work": 3}


def test_the_one_thread_blocks_all_signals_and_stopping_gives_everything_back():
    with conversing(TRACED) as ask:
        process = Path(f"/proc/{ask.process.pid}")

        def holdings():
            shared = (process / "maps").read_text().count(" rw-s ")
            return shared, len(os.listdir(process / "fd"))

        before = holdings()
        assert len(os.listdir(process / "task")) == 1
        ask("start=t.fxt"), ask("spans=1")
        (thread,) = set(os.listdir(process / "task")) - {process.name}
        blocked = int(
            re.search(r"SigBlk:\t(\w+)", (process / f"task/{thread}/status").read_text())[1], 16
        )
        catchable = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
        assert all(blocked >> (number - 1) & 1 for number in catchable)
        assert holdings() != before and ask("stop") == 0 and holdings() == before


def test_a_forked_child_leaves_its_parents_file_alone():
    assert traced("start=t.fxt", "spans=2", "fork=50", "spans=3")[2] > 0
    assert finished("t.fxt") == {"work": 5, "forking": 1}


def test_a_second_process_never_overwrites_a_trace_in_progress():
    with conversing(TRACED) as ask:
        ask("start=t.fxt"), ask("spans=2")
        assert traced("enabled", "start=t.fxt", UNSPOOL_TRACE="t.fxt") == [0, -errno.EBUSY]
        ask("stop")
    traced("spans=1", UNSPOOL_TRACE="t-%p.fxt")
    (other,) = Path().glob("t-[0-9]*.fxt")
    assert (finished("t.fxt"), finished(other)) == ({"work": 2}, {"work": 1})


def test_a_descriptor_that_the_program_took_over_is_not_written_to():
    assert traced("start=t.fxt", "steal=theirs", "spans=1", "stop")[-1] == -errno.EBADF
    assert Path("theirs").read_bytes() == b""


def test_the_writer_thread_does_not_keep_a_finished_program_alive():
    traced("start=t.fxt", "spans=2", "exit-thread")
    assert finished("t.fxt") == {"work": 2}


def test_a_flight_recorder_that_has_wrapped_100_times():
    rounds = 150_000  # of 152 bytes: 22 MB
    traced("flight=200", "begin=overwritten", f"nested={rounds}", "end", "dump=t.fxt")
    kept = [span["args"]["i"] for span in spans_in(records("t.fxt")) if span["name"] == "outer"]
    assert kept == list(range(kept[0], rounds)) and 180_000 < 152 * len(kept) < 260_000
    counts = dict(map(str.split, ask_perfetto("t.fxt", counts=SLICE_COUNTS)["counts"]))
    assert counts == {name: str(count) for name, count in finished("t.fxt").items()}


def test_dumps_are_coherent_while_threads_run():
    dumps = [word for i in range(5) for word in ("clock=5", f"dump={i}.fxt")]
    assert not any(traced("flight=400", "background=1000", "background=50", *dumps))
    for i in range(5):
        events = records(f"{i}.fxt")
        spans = spans_in(events)
        assert {span["parent"] for span in spans if span["name"] == "background"} <= {None}
        for tid in {span["tid"] for span in spans}:
            seen = [s["args"]["i"] for s in spans if s["tid"] == tid and s["name"] == "background"]
            assert seen == sorted(seen)
            assert not seen or losses(events) or seen[-1] - seen[0] == len(seen) - 1


def test_a_crash_handler_can_dump():
    traced("flight=256", "spans=3", "begin=fatal", "crash=t.fxt")
    names = Counter(event["name"] for event in records("t.fxt") if "tid" in event)
    assert (names["work"], names["fatal"], names["crash"]) == (3, 1, 1)


HEADER_USER = """
#include <unspool/trace.h>
#undef USP_CATEGORY
#define USP_CATEGORY "mine"
static inline void named(const char *name, int n) { USP_SPAN(name, USP_INT("n", n)); }
static inline void bare(const char *name) { USP_SPAN(name); }
int main(int argc, char **argv)
{
    int only_traced = argc;
    usp_trace_start(argv[1]);
    named("first", 1);
    named("second", 2);
    bare("third");
    bare("fourth");
    usp_span span = USP_BEGIN("explicit");
    { USP_SPAN_IN("other", "scoped"); USP_COUNTER("count", only_traced); }
    USP_ASYNC_BEGIN("async", 1); USP_FLOW_BEGIN("flow", 1);
    USP_END(span);
    return usp_trace_stop();
}
"""


@pytest.mark.parametrize(
    "compiler, language, standard",
    [
        ("gcc", "c", "c11"),
        ("g++", "c++", "c++11"),
        ("clang", "c", "c11"),
        ("clang++", "c++", "c++17"),
    ],
)
def test_the_header_is_strict_c_and_cpp_and_can_be_compiled_away(compiler, language, standard):
    flags = ["-O2", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", f"-std={standard}"]
    build = [tool(compiler), *flags, "-I", ROOT / "include", "-x", language, "-", "-x", "none"]
    run(*build, BUILD / "lib/libunspool.a", "-pthread", input=HEADER_USER)
    run("./a.out", "t.fxt")
    assert set(finished("t.fxt")) == {"first", "second", "third", "fourth", "explicit", "scoped"}
    run(*build, "-DUSP_NO_TRACE", "-s", input=HEADER_USER)
    run("./a.out", "none.fxt")
    assert not Path("none.fxt").exists() and b"explicit" not in Path("a.out").read_bytes()


TEMPORARIES = """
#include <string>
#include <unspool/trace.h>
#define TEXT(letter) std::string(40, letter).c_str()
int main()
{
    usp_trace_start("t.fxt");
    usp_span span = USP_BEGIN(TEXT('n'), USP_STRING("a", TEXT('a')), USP_STRING("b", TEXT('b')));
    USP_END(span, USP_STRING("c", TEXT('c')));
    try { USP_SPAN("left by an exception"); throw 1; } catch (int) {}
}
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_temporaries_and_exceptions(compiler):
    build = [tool(compiler), "-I", ROOT / "include", "-xc++", "-", "-xnone"]
    run(*build, BUILD / "lib/libunspool.a", "-pthread", input=TEMPORARIES)
    run("./a.out")
    span, left = spans_in(records("t.fxt"))
    assert "end" in left
    texts = [span["name"], *span["args"].values(), *span["end"]["args"].values()]
    assert texts == [letter * 40 for letter in "nabc"]


@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_sixteenth_argument_does_not_compile(language):
    def complaints(count):
        event = 'USP_INSTANT("many"' + ', USP_INT("n", 1)' * count
        source = f"#include <unspool/trace.h>\nvoid f(void) {{ {event}); }}"
        check = ["gcc", "-fsyntax-only", "-I", ROOT / "include", "-x", language, "-"]
        return run(*check, input=source, status=None).stderr

    assert complaints(15) == "" and "takes up to 15 arguments" in complaints(16)


@pytest.mark.full
def test_thread_sanitizer_finds_no_race():
    sources = [*ROOT.glob("lib/fxt/*.c"), *ROOT.glob("lib/trace/*.c"), *ROOT.glob("lib/sys/*.c")]
    sources = [path for path in sources if "darwin" not in path.name]
    includes = ["-D_GNU_SOURCE", "-I", ROOT / "include", "-I", ROOT / "lib"]
    run(tool("gcc"), "-fsanitize=thread", *includes, *sources, ROOT / "tests/programs/traced.c")
    streaming = ["start=t.fxt", "nested=3000", "threads=4", "clock=8", "stop"]
    flying = [
        "flight=256",
        "clock=8",
        "dump=d.fxt",
        "switch=-x",
        "nested=3000",
        "dump=d.fxt",
        "stop",
    ]
    commands = ["buffer=256", "background=100", "background=100", *streaming, *flying, *streaming]
    # It takes mmap() for a write, but blanking a pool under a late writer is the design.
    Path("suppressions").write_text("race:^blank$\n")
    options = environment(TSAN_OPTIONS="suppressions=suppressions")
    run("setarch", "-R", "./a.out", *commands, env=options)
