"""`record --alloc -- COMMAND`, against the programs' own counts, and what it must not change."""

import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import AS_USER, PROGRAMS, ROOT, UNSPOOL, missing, need_root, run, started, tool
from harness import perfetto_errors
from recordings import as_user, has_run, is_whole, record

MALLOCS = PROGRAMS / "mallocs"
OBJECTS = ROOT / "tests/workloads/objects.py"
DEBIAN = "/usr/bin/python3"
MB = 1 << 20
# The recorder was kept from its CPU for longer than a thread waits.
LATE = "[incomplete: thread could not be paused]"

pytestmark = pytest.mark.usefixtures("scratch")


def stacks(measure="allocated"):
    """Bytes by stack, with bare names."""
    found = Counter()
    for line in run(UNSPOOL, "export", "--format=folded", "--measure", measure).stdout.splitlines():
        frames, count = line.rsplit(" ", 1)
        found[tuple(re.sub(r"^[\w.-]+:(?!:)", "", f) for f in frames.split(";"))] += int(count)
    return found


def total(found, *functions):
    return sum(count for stack, count in found.items() if has_run(stack, *functions))


def assert_counts(printed, found, error=0.1):
    """The program has printed a line of "FUNCTION BYTES" for each."""
    assert printed
    for function, count in map(str.split, printed.splitlines()):
        assert abs(total(found, function) / int(count) - 1) < error, function


def notices(recording):
    return [line for line in recording.result.stderr.splitlines() if " is not sampled" in line]


def library(name):
    return next(Path("/usr/lib/x86_64-linux-gnu").glob(name), None) or missing(name)


def test_each_relative_is_counted_and_is_the_leaf(user):
    recording = user.record("--alloc", "--", *as_user(MALLOCS), "kinds", 100)
    found = stacks()
    assert_counts(recording.result.stdout, found)
    assert {s[s.index("kinds") + 1 :] for s in found if "kinds" in s and "printf" not in s} == {
        ("small", "malloc"),
        ("large", "malloc"),
        ("zeroed", "calloc"),
        ("grown", "malloc"),
        ("grown", "realloc"),
        ("grown_array", "realloc"),
        ("posix_aligned", "aligned", "posix_memalign"),
        ("c11_aligned", "aligned_alloc"),
        ("old_aligned", "memalign"),
        ("paged", "valloc"),
    }
    assert {stack[0] for stack in found} <= {"_start", LATE}
    assert notices(recording) == [] and recording.samples > 0


@pytest.mark.variants
@pytest.mark.parametrize("engine", ["bpf", "pause", "perf"])
def test_two_ways_to_one_place_are_told_apart(engine, mode):
    if engine == "bpf":
        need_root()
    recording = record("--alloc=32K", "--engine", engine, *mode, "--", MALLOCS, "twins", 500)
    assert_counts(recording.result.stdout, stacks())


@pytest.mark.variants
def test_waiting_for_the_recorder_is_no_wait_of_the_program(user):
    """Each of its samples needs the recorder, so it does little else."""
    recording = user.record("--alloc=16K", "--wall", "--", *as_user(MALLOCS), "deep", 30)
    asleep = sum(
        count
        for stack, count in recording.stacks_with_kernel.items()
        if "usp_recorder_ask" in stack and "[waiting for a CPU]" not in stack
    )
    assert asleep < 0.5 * recording.samples
    assert not any("libunspool-malloc" in frame for stack in recording.stacks for frame in stack)


def test_thinned_samples_keep_the_total_and_any_depth():
    recording = record("--alloc", "--", MALLOCS, "deep", 2000)
    found = stacks()
    assert_counts(recording.result.stdout, found)
    assert {stack.count("descend") for stack in found if "descend" in stack} == {201}
    assert int(re.search(r"(\d+) allocation samples", recording.result.stderr)[1]) < 3000


def test_perfetto_finds_no_fault_in_frames_that_only_allocations_use():
    run(UNSPOOL, "record", "--alloc=16K", "-F", 20, "--", MALLOCS, "kinds", 20)
    assert perfetto_errors("unspool.fxt") == []
    report = run(UNSPOOL, "report", "--measure=allocated", "--lines", "zeroed").stdout
    assert "mallocs.c" in report


def test_new():
    recording = record("--alloc", "--", PROGRAMS / "news", 100)
    found = stacks()
    assert_counts(recording.result.stdout, found)
    assert total(found, "operator new", "aligned_alloc") >= 90 * MB


@pytest.mark.variants
@pytest.mark.parametrize("python", [*(f"python-3.{n}" for n in (9, 10, 12, 13, 14, 15)), "debian"])
def test_python_agrees_with_tracemalloc(python):
    functions = ["numbers", "strings", "middling", "large"]
    if python == "debian":
        run(DEBIAN, "-c", "import numpy", status=None).returncode == 0 or missing("NumPy")
        functions.append("arrays")
    python = DEBIAN if python == "debian" else tool("python", python)
    counted = run(python, OBJECTS, "count", 200, *functions).stdout
    record("--alloc", "--", python, OBJECTS, "run", 200, *functions)
    found = stacks()
    assert_counts(counted, found)
    leaves = {f: {s[-1] for s in found if {"repeat", f} <= set(s)} for f in ("strings", "middling")}
    assert "PyObject_Malloc" in leaves["strings"] and "malloc" in leaves["middling"]
    assert total(stacks("live"), "repeat") == 0


@pytest.mark.full
def test_python_functions_that_take_turns_keep_their_shares():
    """10% is 5 deviations, unless the two share a stratum, as they do once in 64 runs."""
    script = """
def one(text): return text + "y"
def two(text): return text + "y"
text = "x" * (500 - 50)
for _ in range(2_100_000): one(text); two(text); two(text)"""
    record("--alloc", "--", DEBIAN, "-c", script)
    assert_counts(f"one {2_100_000 * 500}\ntwo {4_200_000 * 500}", stacks())


def test_pythons_small_objects_are_live_until_they_are_freed():
    script = """
import os
def leak(): return [str(i) + "x" * 100 for i in range(50_000)]
def churn(): return [bytearray(100) + b"x" for i in range(50_000)]
kept = leak(); churn(); os._exit(0)"""
    record("--alloc=16K", "--", DEBIAN, "-c", script)
    live = stacks("live")
    assert total(live, "leak") >= 7_000_000 and total(live, "churn") < 100_000


@pytest.mark.variants
def test_a_slow_leak_stands_out(user):
    """At most 25 kB of the churn is live, and 320 samples of the leak are."""
    recording = user.record("--alloc=32K", "--", *as_user(MALLOCS), "leak", 10)
    live = stacks("live")
    assert total(live, "drip") > 0.9 * sum(live.values())
    assert_counts(recording.result.stdout, live, error=0.3)


def test_only_its_own_process_frees_a_block():
    """Another thread frees more blocks at once than the ring holds, and a realloc() fails."""
    record("--alloc=1K", "--", MALLOCS, "lifetimes", 12000)
    live = stacks("live")
    assert total(live, LATE) < 1
    assert (total(live, "keep"), total(live, "drip")) == (4 * MB, 2 * MB)
    assert total(live, "allocate") == total(live, "realloc") == 0
    assert total(stacks(), "lifetimes", "realloc") >= 0.9 * 12000 * 4096


@pytest.mark.variants
def test_every_way_of_starting_a_program_is_followed(user):
    recording = user.record("--alloc", "--", "env", "-i", *as_user(MALLOCS), "children", 1)
    assert total(stacks("live"), "drip") >= 11 * MB and notices(recording) == []


def test_code_that_takes_the_place_of_other_code_is_not_mistaken_for_it():
    source = "#include <stdlib.h>\nvoid NAME(void) { void *volatile p = malloc(SIZE); free(p); }"
    Path("plugin.c").write_text(source)
    for name, size in ("first", MB), ("other", 2 * MB):
        run("cc", "-shared", "-fPIC", f"-DNAME={name}", f"-DSIZE={size}", "plugin.c", "-o", name)
    record("--alloc", "--", MALLOCS, "plugins", 20)
    found = stacks()
    assert total(found, "first") <= 20 * MB and total(found, "other") >= 36 * MB


@pytest.mark.variants
def test_the_program_notices_nothing(user):
    alone = run(MALLOCS, "manners", 300).stdout
    assert (
        user.record("--alloc=64K", "--", *as_user(MALLOCS), "manners", 300).result.stdout == alone
    )


@pytest.mark.variants
@pytest.mark.parametrize("preload", [{}, {"LD_PRELOAD": "libm.so.6"}], ids=["none", "the user's"])
def test_the_environment_is_as_it_was(preload):
    environment = {**preload, "PATH": "/usr/bin:/bin"}
    for command in ["env"], ["sh", "-c", "env; env -i env; ldd /bin/true | wc -l"]:
        result = record("--alloc", "--", *command, env=environment).result
        usual = ("UNSPOOL_RECORDER=", "UNSPOOL_COMMAND=")
        shown = [line for line in result.stdout.splitlines() if not line.startswith(usual)]
        assert shown == run(*command, env=environment).stdout.splitlines()
    first = record("--alloc", "--", "cat", "/proc/self/environ", env=environment).result.stdout
    kept = [entry for entry in first.split("\0")[:-1] if not entry.startswith("UNSPOOL_")]
    assert kept == [f"{name}={value}" for name, value in environment.items()]


@pytest.mark.variants
@pytest.mark.parametrize("name", ["libtcmalloc_minimal.so.4", "libjemalloc.so.2"])
def test_another_allocator_keeps_working(name):
    preload = ["env", f"LD_PRELOAD={library(name)}"]
    recording = record("--alloc=32K", "--", *preload, MALLOCS, "twins", 1000)
    assert_counts(recording.result.stdout, stacks())
    assert recording.count(lambda stack: "_int_free" in stack and "twins" in stack) == 0
    (notice,) = notices(recording)
    assert "C++'s new is not sampled in mallocs" in notice


def build(*command):
    Path("main.c").write_text('#include <stdio.h>\nint main(void) { puts("done"); }')
    run(*command, "main.c", "-o", "odd")


def script_of_static():
    build("cc", "-static")
    Path("odd").rename("interpreter")
    Path("odd").write_text("#! ./interpreter -x\n")
    Path("odd").chmod(0o755)


def setuid():
    need_root()
    build("cc")
    os.chown("odd", 65534, 65534)
    Path("odd").chmod(0o4755)


def own_malloc():
    Path("own.c").write_text(
        "void *__libc_malloc(unsigned long);"
        "void *malloc(unsigned long size) { return __libc_malloc(size); }"
    )
    build("cc", "own.c")


ODD = {
    "static": (lambda: build("cc", "-static"), "linked statically"),
    "script": (script_of_static, "linked statically"),
    "musl": (lambda: build(tool("musl-gcc")), "another C library"),
    "setuid": (setuid, "setuid"),
    "own": (own_malloc, "its own built in"),
    "asan": (lambda: build("cc", "-fsanitize=address"), "sanitizer"),
    "linked-in asan": (lambda: build("cc", "-fsanitize=address", "-static-libasan"), "sanitizer"),
}


@pytest.mark.variants
@pytest.mark.parametrize("kind", ODD)
def test_a_program_that_cannot_be_sampled_runs_with_one_notice(kind):
    make, reason = ODD[kind]
    make()
    for command in ["./odd"], ["sh", "-c", "./odd; ./odd"]:
        recording = record("--alloc", "--", *command)
        (notice,) = notices(recording)
        assert " odd" in notice and reason in notice
        assert set(recording.result.stdout.split()) == {"done"}
        assert all(line.startswith("unspool: ") for line in recording.result.stderr.splitlines())


def test_a_child_that_cannot_read_the_library_gets_no_error():
    need_root()
    unspool, mallocs = as_user(UNSPOOL, MALLOCS)
    recording = record("--alloc", "--", *AS_USER, mallocs, "drip", MB, unspool=unspool)
    (notice,) = notices(recording)
    assert "could not read" in notice and "ld.so" not in recording.result.stderr


def test_a_sandbox_is_not_entered():
    """This one would only refuse our calls. Another might kill for them."""
    (notice,) = notices(record("--alloc", "--", PROGRAMS / "deny", "socket", MALLOCS, "drip", MB))
    assert "mallocs" in notice and "seccomp" in notice


@pytest.mark.full
def test_other_namespaces():
    need_root()
    record("--alloc", "--", "unshare", "--pid", "--time", "--monotonic=1000", "--fork", MALLOCS,
           "manners", 100)  # fmt: skip
    assert total(stacks(), "allocate_until_cancelled") >= 10 * MB
    (notice,) = notices(record("--alloc", "--", "unshare", "--net", MALLOCS, "drip", MB))
    assert "network namespace" in notice


def test_an_installation_uses_its_own_file(prefix):
    shutil.copytree(prefix, "moved", symlinks=True)
    shown = record("--alloc", "--", "cat", "/proc/self/maps", unspool="moved/bin/unspool")
    assert re.search(r"/moved/lib[^ ]*/unspool/libunspool-malloc\.so", shown.result.stdout)


def do_round(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline().startswith("descend ")


def switches(pid):
    return int(re.search(r"\nvoluntary\D*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_the_program_does_not_wait_for_a_recorder_that_is_stopped_or_dead(number):
    command = [UNSPOOL, "record", "--alloc=4K", "--engine=perf", MALLOCS, "on-demand", 20]
    with started(*command, stderr=subprocess.DEVNULL) as recorder:
        pid = int(recorder.stdout.readline().split()[1])
        do_round(recorder)
        recorder.send_signal(number)
        os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        before = switches(pid)
        do_round(recorder)
        assert switches(pid) - before < 20
        recorder.send_signal(signal.SIGCONT)
        recorder.stdin.close()
        recorder.wait()
    if number == signal.SIGSTOP:
        found = stacks()
        assert {stack for stack in found if not is_whole(stack)} == {(LATE, "malloc")}
        assert sum(found.values()) >= 0.95 * 40 * MB


def test_junk_in_the_shared_memory_does_the_recorder_no_harm():
    record("--alloc", "--", PROGRAMS / "bad_guest", 100, errors="replace")
    assert stacks()
