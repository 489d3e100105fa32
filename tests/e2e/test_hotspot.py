"""Java on Debian's JDK 17 and conda-forge's others, with no flag for the profiler's sake."""

import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
from captures import WORKLOADS, compile_java, jdk_tool
from harness import AS_USER, NAMED, PROGRAMS, UNSPOOL, missing, perfetto, run, started
from recordings import as_user, assert_survives_garbling, has_run, is_whole, record

pytestmark = pytest.mark.usefixtures("scratch")

CHAIN = ("Chain.main", "Chain.level1", "Chain.level2", "Chain.level3", "Chain.level4")
PREVIEW = "--enable-preview"  # for the virtual threads of 20
C1 = "-XX:TieredStopAtLevel=1"


@pytest.fixture(scope="module")
def classes():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        names = ("Chain.java", "Loops.java", "Stacks.java")
        compile_java(*(WORKLOADS / name for name in names), folder=folder)
        yield Path(folder)


@pytest.fixture(params=[8, 11, 17, 20, 21, 22, 23, 24, 25])
def version(request):
    return request.param


@pytest.fixture
def java(version, classes):
    # G1 is the default on all but the smallest machines, and it leaves a point in every loop.
    return [jdk_tool("java", version), "-XX:+UseG1GC", "-cp", classes]


@pytest.fixture
def library():
    path = PROGRAMS / "libjava_callback.so"
    return path if path.exists() else missing("jni.h")


def assert_share(recording, innermost, is_right):
    recording.assert_callers(innermost, is_right, at_least=20)


@pytest.mark.variants
@pytest.mark.parametrize(
    "mode, engine", [("-Xmixed", "perf"), ("-Xmixed", "pause"), (C1, "auto"), ("-Xint", "auto")]
)
def test_a_chain_is_whole_and_named(java, mode, engine):
    with started(*java, mode, "Chain", 60) as program:
        program.stdout.readline()
        recording = record("--engine", engine, "-d", 0.5, "-p", program.pid)
    assert_share(recording, CHAIN[-1], lambda stack: has_run(stack, *CHAIN))
    assert recording.total(CHAIN[-1]) >= 0.9 * recording.total(CHAIN[0])
    assert os.listdir() == ["unspool.fxt"]


@pytest.mark.variants
def test_an_ordinary_user_launches_a_callback_through_c(java, library):
    unspool, library = as_user(UNSPOOL, library)
    recording = record(
        "--", *java, "Stacks", "callback", 0.4, library, prefix=AS_USER, unspool=unspool
    )
    expected = re.compile(
        r"Stacks\.main;Stacks\.callback;Stacks\.throughC;Java_Stacks_throughC;.*qsort.*;"
        r"compare_in_java;.*;call_stub;Stacks\$\$Lambda[$\d]*\.run;Stacks\.spin"
    )
    assert_share(recording, "Stacks.spin", lambda stack: expected.search(";".join(stack)))
    assert sorted(os.listdir()) == ["libjava_callback.so", "unspool", "unspool.fxt"]


def shares_of_loops(version, classes, *flags):
    command = [jdk_tool("java", version), *flags, "-cp", classes, "Loops", 1.5]
    recording = record("-F", 4000, "--", *command)
    methods = [".shift", ".multiply", ".both", ".hash", "$Matrix.trace", ".count"]
    return [recording.total(f"Loops{name}") / recording.total("Loops.main") for name in methods]


@pytest.mark.variants
def test_each_inlined_loop_has_time_of_its_own(version, classes):
    assert min(shares_of_loops(version, classes, "-XX:+UseSerialGC")) > 0.04


@pytest.mark.full
@pytest.mark.parametrize("collector", ["-XX:+UseG1GC", "-XX:+UseSerialGC"])
def test_inlined_loops_have_the_shares_that_the_jvms_own_records_give(version, classes, collector):
    """These are two runs, whose true shares differ by some points on a busy machine."""
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
    recorded = shares_of_loops(version, classes, collector, *flags)
    assert min(recorded) > 0.04
    assert shares_of_loops(version, classes, collector) == pytest.approx(recorded, abs=0.04)


def java_frames_in_perfetto(function, line):
    """The (name, file, line) of the Java frames of a stack with that line, innermost first."""
    query = f"""
        with recursive
        lines as (
            select c.id, c.parent_id, c.depth, s.id as place, s.name, source_file, line_number
            from stack_profile_callsite c join stack_profile_frame f on f.id = c.frame_id
            left join stack_profile_symbol s on s.symbol_set_id = f.symbol_set_id),
        path(id) as (
            select min(id) from lines where name = '{function}' and line_number = {line}
            union select parent_id from lines join path using (id))
        select name, source_file, line_number from lines join path using (id)
        where source_file like '%.java' order by depth desc, place
    """
    rows = perfetto("unspool.fxt", query)
    return [(name, Path(file).name, int(line)) for name, file, line in rows]


@pytest.mark.full
def test_frames_and_lines_are_those_of_jstack(java, version, library):
    with started(*java, "-Xbatch", "Stacks", "parked", 60, library) as program:
        program.stdout.readline()
        dump = run(
            jdk_tool("jstack", version), "-J-Dfile.encoding=UTF-8", program.pid, errors="replace"
        ).stdout
        record("--wall", "-d", 0.2, "-p", program.pid)
    main = re.search(r'^"main".*?\n\n', dump, re.M | re.S).group()
    theirs = re.findall(r"\tat (\S+)\((?:\S+/)?(\w+\.java):(\d+)\)", main)
    ours = java_frames_in_perfetto("java.util.concurrent.locks.LockSupport.parkNanos", theirs[0][2])
    # jstack gives no line for a native method, and cannot spell the method with the odd name.
    assert [(file, line) for _, file, line in ours if line] == [(f, int(n)) for _, f, n in theirs]
    assert [name for name, _, line in ours if line and name.isascii()] == [
        name for name, _, _ in theirs if name.isascii()
    ]
    assert {"Stacks.größe𝔘", "Stacks.throughC"} <= {name for name, _, _ in ours}


@pytest.mark.variants
@pytest.mark.parametrize("mode", ["-XX:-Inline", "-Xint"])
def test_short_calls_and_exceptions_skip_no_frame(java, mode):
    recording = record("-F", 4000, "--", *java, mode, "Stacks", "calls", 0.5)
    callers = {
        r"Stacks\.steps": r"Stacks\.calls",
        r"Stacks\.step": r"Stacks\.steps",
        r"Stacks\.(thrower|lambda\$static.*)": r"Stacks\$\$Lambda.*\.applyAsLong",
        r"Stacks\$\$Lambda.*\.applyAsLong": r"Stacks\.step",
        r"Stacks\.needle": r"Stacks\.lambda\$static.*",
    }
    calls = recording.calls()
    for callee, caller in callers.items():
        seen = {parent for parent, child in calls if re.fullmatch(callee, child)}
        assert all(re.fullmatch(caller, parent) for parent in seen), (callee, seen)
        assert len(seen) > 0, callee
    recording.assert_cut_only_for("runtime between frames", "code changed", "no unwind rule")
    # However early the first look at the JVM came, Java code is known as soon as there is any.
    in_java = [s for s in recording.stacks if any("InterpreterRuntime" in frame for frame in s)]
    assert len(in_java) > 0 and not any(frame.startswith("[jit+") for s in in_java for frame in s)
    unexplained = [s for s in recording.stacks if s[0] == "[incomplete: bad return address]"]
    assert not any("exception" in stack[1] for stack in unexplained)


@pytest.mark.full
@pytest.mark.parametrize("version", [8, 17, 25])
def test_an_intrinsic_that_moves_the_stack_pointer(java):
    """A copy has nothing below the stack pointer, where the last search has left its old value."""
    recording = record("--engine", "perf", "-F", 4000, "--", *java, "Stacks", "searches", 0.5)
    assert_share(
        recording, "Stacks.search", lambda s: has_run(s, "Stacks.searches", "Stacks.search")
    )


@pytest.mark.full
def test_samples_that_outlive_the_jvm_blame_no_return_address(java):
    script = """"$@" | { grep -Eq ' Stacks (source|from)'; sleep 0.05; kill -STOP $RECORDER; cat; }
                kill -CONT $RECORDER"""
    command = ["sh", "-c", script, "sh", *java, "-Xint", "-verbose:class", "Stacks", "calls", 0.05]
    recording = record("-F", 4000, "--", *command, prefix=NAMED)
    assert not {"bad return address", "unknown code"} & recording.report["incomplete"].keys()
    assert recording.cut_for("code changed") > 0


@pytest.mark.variants
@pytest.mark.parametrize("engine", ["perf", "pause"])
def test_reused_addresses_never_give_an_old_name(java, engine):
    recording = record("--engine", engine, "--", *java, "-Xmx16m", "Stacks", "churn", 0.8)
    assert int(recording.result.stdout) >= 10  # classes were unloaded
    for caller, callee in [("Stacks.red", "Stacks$Red.run"), ("Stacks.tan", "Stacks$Tan.run")]:
        assert recording.callers(callee) <= {caller} and len(recording.callers(callee)) > 0
        if engine == "pause":
            assert_share(recording, callee, lambda stack: has_run(stack, caller, callee))


@pytest.mark.variants
@pytest.mark.parametrize("version", [20, 21, 22, 23, 24, 25])
@pytest.mark.parametrize("mode", ["-Xmixed", "-Xint"])
def test_a_virtual_thread_has_its_frames_from_the_heap(java, mode):
    recording = record("--engine", "pause", "--", *java, PREVIEW, mode, "Stacks", "virtual", 0.5)

    def is_right(stack):
        entered = "jdk.internal.vm.Continuation.run" in stack
        return entered and stack.count("Stacks.descend") == 100

    assert_share(recording, "Stacks.spin", is_right)
    # A native method is not mistaken for a yield, in which frames are briefly in two places.
    native = "java.io.FileInputStream.open0"
    assert recording.count(lambda stack: native in stack and not is_whole(stack)) < 1


@pytest.mark.variants
@pytest.mark.parametrize(
    "version, options",
    [
        *((version, "-XX:+UseZGC") for version in (20, 21, 22, 23, 24)),
        (21, "-XX:+UseZGC -XX:+ZGenerational"),
        (21, "-XX:+UseShenandoahGC"),
        *((25, f"-XX:+Use{name}GC") for name in ("Serial", "Parallel", "G1", "Shenandoah")),
        (25, "-XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational -XX:+UseCompactObjectHeaders"),
        (25, "-XX:+UseZGC"),
    ],
)
def test_virtual_threads_keep_their_own_frames_while_those_are_moved(version, options, classes):
    java = [jdk_tool("java", version), PREVIEW, "-Xmx48m", *options.split(), "-cp", classes]
    recording = record("--engine", "pause", "-F", 2000, "--", *java, "Stacks", "crowd", 0.8)
    for leaf, depths in ("Stacks.shortLeaf", (20, 0)), ("Stacks.tallLeaf", (0, 30)):
        stacks = [stack for stack in recording.whole_stacks() if leaf in stack]
        found = {(s.count("Stacks.shortStem"), s.count("Stacks.tallStem")) for s in stacks}
        assert found == {depths}
        assert sum(recording.stacks[stack] for stack in stacks) >= 0.8 * recording.total(leaf)


def set_jvm_variable(pid, symbol, value):
    maps = Path(f"/proc/{pid}/maps").read_text()
    start, path = re.search(r"^(\w+)-\w+ \S+ 0+ .* (\S+/libjvm\.so)$", maps, re.M).groups()
    offset = re.search(rf"^(\w+) . {symbol}$", run("nm", path).stdout, re.M).group(1)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(start, 16) + int(offset, 16))
        memory.write(value.to_bytes(4, sys.byteorder))


@pytest.mark.variants
@pytest.mark.parametrize("version", [17])
@pytest.mark.parametrize(
    "symbol, notice",
    [
        ("_ZN19Abstract_VM_Version17_vm_major_versionE", "HotSpot 13 is not a version"),
        ("_ZN12StubRoutines25_call_stub_return_addressE", "does not match its description"),
    ],
)
def test_a_jvm_that_is_not_understood_gives_a_notice_and_no_names(java, symbol, notice):
    with started(*java, "Chain", 60) as program:
        program.stdout.readline()
        set_jvm_variable(program.pid, symbol, 13)
        recording = record("-d", 0.3, "-p", program.pid)
    assert recording.result.stderr.count(notice) == 1
    assert recording.samples > 0
    assert not any("Chain" in frame for stack in recording.stacks for frame in stack)


@pytest.mark.full
@pytest.mark.parametrize("version", [25])
def test_a_newer_release_is_read_by_its_description(java):
    with started(*java, "Chain", 60) as program:
        program.stdout.readline()
        set_jvm_variable(program.pid, "_ZN19Abstract_VM_Version17_vm_major_versionE", 99)
        recording = record("-d", 0.3, "-p", program.pid)
    assert recording.result.stderr.count("HotSpot 99 is read by its own description") == 1
    assert_share(recording, CHAIN[-1], lambda stack: has_run(stack, *CHAIN))


@pytest.mark.full
@pytest.mark.parametrize("version", [8, 11, 23])
def test_every_user_records_and_prints_the_chain(java, user, mode):
    with started(*user.prefix, *java, "Chain", 60) as program:
        program.stdout.readline()
        recording = user.record(*mode, "-d", 0.4, "-p", program.pid)
        printed = run(*user.unspool, "stacks", "-p", program.pid).stdout
    assert_share(recording, CHAIN[-1], lambda stack: has_run(stack, *CHAIN))
    assert "Chain.main" in printed


@pytest.mark.variants
def test_damaged_tables_do_no_harm(java):
    """If the description of its structures were damaged, the JVM would be refused at once."""
    recording = assert_survives_garbling(*java, "Stacks", "calls", after=8000)
    assert recording.total("Stacks.step") > 0
