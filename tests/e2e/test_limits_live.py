"""The limits in docs/limits.md on running processes, with the recorder's memory and CPU capped."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, UNSPOOL, run, started, tool
from recordings import Recording, has_run, is_whole, record, wait_until
from series import files
from timeline import TRACED, conversing, records

MEGABYTE = 1 << 20
MILLION = 1 << 20

pytestmark = pytest.mark.usefixtures("scratch")


def caps(seconds=30):
    return [tool("prlimit"), f"--data={600 * MEGABYTE}", f"--cpu={seconds}"]


def watch(way, size=0):
    """Attaches to tests/programs/oversized.c until both of its leaves have been seen."""
    command = [*caps(), UNSPOOL, "record", "--engine", "pause", "-F", 199]
    with started(PROGRAMS / "oversized", way, size) as program:
        assert program.stdout.readline() == "ready\n"
        with started(*command, "-p", program.pid, stderr=subprocess.PIPE) as recorder:
            while recorder.poll() is None and not has_both_leaves():
                time.sleep(0.3)
            recorder.send_signal(signal.SIGINT)
            said = recorder.communicate(timeout=120)[1]
            assert recorder.returncode == 0, said
    recording = Recording()
    recording.said = said
    assert all(
        has_run(stack, "main", "sound", "leaf_of_sound") and is_whole(stack)
        for stack in recording.stacks
        if "leaf_of_sound" in stack
    )
    recording.suspects = [stack for stack in recording.stacks if "leaf_of_suspect" in stack]
    return recording


def has_both_leaves():
    folded = run(UNSPOOL, "export", "--format", "folded", status=None).stdout
    return "leaf_of_sound" in folded and "leaf_of_suspect" in folded


@pytest.mark.variants
@pytest.mark.parametrize(
    "way, size",
    [
        ("ring", 10000),
        ("list", MILLION - 2),
        ("old_entry", 10000),
        ("late_object", MEGABYTE),
        ("object", 60 * MEGABYTE),
        ("line", MEGABYTE - 100),
        ("history", 2 * MILLION),
        ("record", 60 * MEGABYTE),
    ],
)
def test_a_large_description_is_used(way, size):
    for stack in watch(way, size).suspects:
        assert has_run(stack, "main", "suspect", "leaf_of_suspect") and is_whole(stack)


@pytest.mark.full
@pytest.mark.parametrize(
    "way, size, notice",
    [
        ("list", MILLION + 1, "more than 1048576 entries"),
        ("object", 400 * MEGABYTE, ""),
        ("object", 1025 * MEGABYTE, ""),
        ("line", MEGABYTE + 1, "a line"),
        ("line", 50 * MEGABYTE, "a line"),
        ("functions", MILLION + 1, "more than 1048576 functions"),
        ("record", 65 * MEGABYTE, "stopped reading"),
        ("record", 4000 * MEGABYTE, "stopped reading"),
    ],
)
def test_a_larger_one_costs_only_its_own_name(way, size, notice):
    recording = watch(way, size)
    assert notice in recording.said
    assert all(stack[-2].startswith("[jit+") for stack in recording.suspects)


@pytest.mark.parametrize("size, is_used", [(60 * MEGABYTE, True), (65 * MEGABYTE, False)])
def test_a_registered_table(size, is_used):
    recording = watch("table", size)
    in_suspect = recording.total("leaf_of_suspect")
    assert (recording.report["inferred"] < in_suspect) == is_used


@pytest.mark.parametrize("way", ["looping_rule", "stacking_rule", "huge_function"])
def test_an_endless_rule_or_a_huge_function_is_unwound_from_its_instructions(way):
    recording = watch(way)
    assert recording.report["inferred"] >= recording.total("leaf_of_suspect")
    assert all(has_run(stack, "main", way, "leaf_of_suspect") for stack in recording.suspects)


def test_a_function_that_is_too_long_to_read_is_labelled():
    for stack in watch("long_function").suspects:
        assert not is_whole(stack) and stack[1:] == ("long_function", "leaf_of_suspect")


def test_more_addresses_than_can_wait_for_their_lines():
    for stack in watch("many_calls").suspects:
        assert is_whole(stack) and stack[stack.index("main") + 1 : -1] == ("many_calls",) * 40001


@pytest.mark.parametrize("engine", ["perf", "pause", "auto"])
def test_a_stack_of_100000_frames(engine):
    program = [PROGRAMS / "known_stacks", "recurse", 0.2, 100000]
    recording = record("--engine", engine, "-F", 99, "--", *program, prefix=caps())
    deep = [stack for stack in recording.stacks if "leaf_a" in stack]
    assert all(not is_whole(stack) and len(stack) <= 65537 for stack in deep) and len(deep) > 0


def test_scopes_that_nest_too_deeply_lose_the_innermost():
    source = "#define INLINE static inline __attribute__((always_inline)) void\n"
    source += "INLINE f300(void) { for (volatile int i = 0; i < 100000000;) i++; }\n"
    source += "".join(f"INLINE f{i}(void) {{ f{i + 1}(); }}\n" for i in range(299, 0, -1))
    Path("deep.c").write_text(source + "int main(void) { f1(); }")
    run(tool("cc"), "-O1", "-g", "deep.c", "-o", "deep")
    [(stack, _)] = record("--", "./deep", prefix=caps()).stacks.most_common(1)
    inlined = stack[stack.index("main") + 1 :]
    assert 100 < len(inlined) < 256 and inlined == tuple(f"f{i + 1}" for i in range(len(inlined)))


def carried_over(*commands):
    """The names of the spans that are begun again in a file after the commands have run."""
    recorder = [*caps(seconds=5), UNSPOOL, "record", "--every", 0.3, "--keep", 999]
    with conversing(*recorder, "--", TRACED) as ask:
        for command in commands:
            ask(command)
        before = len(files())
        wait_until(lambda: len(files()) > before + 3)
        ask.process.stdin.close()
        assert ask.process.wait(60) == 0
    events = records(files()[before + 2])
    return [event["name"] for event in events if event["type"].endswith("begin")]


def test_spans_that_nest_too_deeply_to_be_carried_over():
    begun = carried_over(*(f"begin={depth}" for depth in range(1500)))
    assert begun == [str(depth) for depth in range(1500 - 1024, 1500)]


def test_more_async_spans_than_can_be_carried_over():
    assert sorted(map(int, carried_over("async-spans=70000"))) == list(range(65536))


# Hands the recorder a buffer as lib/trace/handshake.h says, with nothing in it.
SENDER = """
import fcntl, os, socket, struct, sys
address, secret, _ = (os.environ["UNSPOOL_RECORDER"] + ":").split(":", 2)
pool = os.memfd_create("pool", os.MFD_ALLOW_SEALING)
os.write(pool, b"uspool02" + struct.pack("<QQ", int(secret, 16), os.getpid()))
os.ftruncate(pool, int(sys.argv[1]))
fcntl.fcntl(pool, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
recorder = socket.socket(socket.AF_UNIX)
recorder.connect("\\0unspool-" + address.zfill(16))
socket.send_fds(recorder, [b"p"], [pool])
"""


@pytest.mark.parametrize("size, is_refused", [(4096 * MEGABYTE, False), (4097 * MEGABYTE, True)])
def test_a_trace_buffer(size, is_refused):
    said = record("--", sys.executable, "-c", SENDER, size, prefix=caps()).result.stderr
    assert ("are missing" in said) == ("larger than 4 GB" in said) == is_refused
