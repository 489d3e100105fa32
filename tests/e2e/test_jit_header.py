"""<unspool/jit.h>, as unspool, gdb and perf see it, and long lists of generated functions."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, ROOT, perfetto, run, started, tool
from probe_tools import compiled, compiled_for_arm64, gdb, library_built_with, until
from recordings import has_run, is_whole, record

ANNOUNCER = PROGRAMS / "announcer"
CHAIN = ("run_announced", "outer", "inner", "leaf")
EACH_DESCRIPTION = pytest.mark.parametrize("how", ["steps", "table"])

pytestmark = pytest.mark.usefixtures("scratch")


def assert_chain(recording, chain=CHAIN):
    right = recording.count(lambda stack: stack[0] == "_start" and has_run(stack, *chain))
    assert right == recording.count(lambda stack: is_whole(stack) and chain[-1] in stack) > 50


def assert_backtrace_shows_chain(result):
    assert re.search(
        r"#1 .* inner \(\) at second.lang:70\n#2 .* outer .*\n#3 .* run_announced ", result.stdout
    )
    assert "JIT" not in result.stderr
    return result.stdout


def assert_gdb_shows_chain(*command, stop_at="leaf"):
    commands = ["set breakpoint pending on", f"break {stop_at}", "run", "backtrace"]
    return assert_backtrace_shows_chain(run(*gdb("--args", *command, commands=commands)))


@EACH_DESCRIPTION
def test_unspool_and_gdb(how):
    recording = record("--engine", "perf", "--", ANNOUNCER, how, 0.2)
    assert_chain(recording)
    assert recording.report["inferred"] < recording.samples / 10
    assert os.listdir() == ["unspool.fxt"]
    assert " main " in assert_gdb_shows_chain(ANNOUNCER, how, 1)


def test_a_stripped_program_that_describes_no_frames():
    program = compiled("cc", "announcer", BUILD / "lib", "-static", "-s")
    stack = record("--", program, "nothing", 0.2).stacks.most_common(1)[0][0]
    assert is_whole(stack) and stack[-3:-1] == ("outer", "inner")
    query = (
        "select distinct source_file, line_number from stack_profile_symbol where name = 'outer'"
    )
    assert ["second.lang", "70"] in perfetto("unspool.fxt", query)


def test_gdb_attaches():
    with started(PROGRAMS / "crowded_jit", "library", 10, 60) as process:
        process.stdout.readline()
        result = run(*gdb("-p", process.pid, commands=["maintenance info jit"]))
    # Ten, or nine in the middle of a replacement, and the two that bound them.
    assert len(re.findall(r"^0x\w+ +0x\w+ +\d+", result.stdout, re.M)) in (11, 12)
    assert "JIT" not in result.stderr


@pytest.mark.full
def test_with_musl():
    library = library_built_with("musl", f"-DCMAKE_C_COMPILER={tool('musl-gcc')}")
    assert_gdb_shows_chain(compiled("musl-gcc", "announcer", library, "-static"), "steps", 1)


@pytest.mark.variants
@EACH_DESCRIPTION
def test_arm64_under_qemu(how, scratch):
    """gdb stops at each instruction of the inner function, and finds main() from every one."""
    program = compiled_for_arm64("announcer")
    commands = ["set sysroot /", f"target remote {scratch}/stub", "break leaf", "continue"]
    commands += ["backtrace", "echo STEPS", "delete", "break *inner", "continue"]
    commands += ["backtrace", "nexti"] * 6
    with started(tool("qemu-aarch64"), "-g", scratch / "stub", program, how, 60):
        until((scratch / "stub").exists)
        result = run(*gdb(program, commands=commands, program="gdb-multiarch"))
    steps = assert_backtrace_shows_chain(result).split("STEPS")[1]
    callers = re.findall(r"^#\d +(?:0x\w+ in )?(\w+)", steps, re.M)
    assert callers == ["inner", "outer", "run_announced", "main"] * 6


def test_beside_llvm():
    """Each JIT's code calls the other's."""
    Path("hosted.c").write_text(
        """void run_announced(const char *, double, void (*)(void));
           void by_llvm(void) { for (volatile int i = 0; i < 100000; i++); }
           int main(void) { run_announced("steps", 0.3, by_llvm); return 0; }"""
    )
    run(tool("clang"), "-O1", "-S", "-emit-llvm", "hosted.c")
    library = compiled("cc", "announcer", BUILD / "lib", "-shared", "-fPIC")
    command = ["env", "JITDUMPDIR=.", tool("lli-14"), f"--dlopen={library}", "hosted.ll"]
    assert_chain(record("--", *command), ("main", *CHAIN[:-1], "by_llvm"))
    assert re.search(r"#4 .* main ", assert_gdb_shows_chain(*command, stop_at="by_llvm"))


OTHER_JIT = """
struct { int version, action; void *relevant, *first; } __jit_debug_descriptor = {1};
void __jit_debug_register_code(void) {}
int list_is_empty(void) { return !__jit_debug_descriptor.first; }
"""

THREADED_HOST = """
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
int list_is_empty(void);
static void *rest(void *unused) { pause(); return unused; }
static void callback(void) { for (volatile int i = 0; i < 100000; i++); }
int main(int argc, char **argv)
{
    pthread_create(&(pthread_t){0}, NULL, rest, NULL);
    void (*run)(const char *, double, void (*)(void));
    run = dlsym(dlopen(argv[1], RTLD_NOW), "run_announced");
    run("steps", 0.3, callback);
    return !list_is_empty();
}
"""


def test_a_list_that_another_thread_could_be_changing_is_left_alone():
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", "other.so", input=OTHER_JIT)
    run("cc", "-pthread", "-xc", "-", "-xnone", "./other.so", "-o", "host", input=THREADED_HOST)
    command = ["./host", compiled("cc", "announcer", BUILD / "lib", "-shared", "-fPIC")]
    run(*command)
    assert_chain(record("--", *command), (*CHAIN[:-1], "callback"))
    assert_gdb_shows_chain(*command, stop_at="callback")


@pytest.mark.variants
@pytest.mark.parametrize("kind", ["map", "jitdump"])
def test_perf(kind):
    perf = [tool("perf"), "--buildid-dir", "cache"]
    settings = {**os.environ, "UNSPOOL_JIT_PERF": kind, "JITDUMPDIR": os.getcwd()}
    sample = ["record", "-qN", "-k1", "-ecpu-clock:u", "-F5000", "-o", "perf.data"]
    run(*perf, *sample, "--", BUILD / "examples/tinyjit", 0.2, env=settings)
    if kind == "jitdump":
        run(*perf, "inject", "--jit", "-i", "perf.data", "-o", "injected")
        os.replace("injected", "perf.data")
    script = run(*perf, "script", "-F", "pid,ip,sym" + ",srcline" * (kind == "jitdump")).stdout
    perf_map = Path(f"/tmp/perf-{script.split()[0]}.map")
    assert perf_map.exists() == (kind == "map")
    perf_map.unlink(missing_ok=True)

    assert script.count("mix_bits") > 100
    source = (ROOT / "examples/tinyjit.c").read_text()
    line = source[: source.index('"mix_bits"')].count("\n") + 1
    assert kind == "map" or re.search(rf"mix_bits\n +tinyjit.c:{line}\n", script)


@pytest.mark.variants
@pytest.mark.parametrize("way", ["library", "gdb"])
@pytest.mark.parametrize("engine, launched", [("auto", True), ("auto", False), ("pause", False)])
def test_many_functions_that_keep_being_replaced(way, engine, launched):
    command = [PROGRAMS / "crowded_jit", way, 6000]
    if launched:
        recording = record("--", *command, 0.7)
    else:
        with started(*command, 60) as process:
            process.stdout.readline()
            recording = record("--engine", engine, "-d", 1, "-p", process.pid)
    for kind in "ab":
        right = ("main", f"jit_{kind}", f"leaf_{kind}")
        callers = {s[-3:] for s in recording.stacks if s[-1] == right[-1] and is_whole(s)}
        assert not any(s[1].startswith("jit_") for s in callers - {right})
        assert recording.count(lambda s: is_whole(s) and s[-3:] == right) > 0
    if launched and way == "gdb":
        return  # how soon a new list is read depends on the machine, so bench/crowd.py measures it
    named = recording.count(lambda s: is_whole(s) and s[-2:-1] in [("jit_a",), ("jit_b",)])
    assert named > 0.9 * (recording.total("leaf_a") + recording.total("leaf_b"))
