"""Real Julia, with no flag and no variable."""

import os
import shutil
import time
from pathlib import Path

import pytest
from harness import AS_USER, ROOT, TOOLS, UNSPOOL, perfetto, perfetto_errors, run, started, tool
from recordings import as_user, has_run, record, wait_until

LEVELS = ("main", *(f"level{n}" for n in range(1, 7)))
EACH_VERSION = pytest.mark.parametrize("version", ["1.9", "1.10", "1.12"])

pytestmark = pytest.mark.usefixtures("scratch")


def julia(version, workload, seconds, program=None):
    script = shutil.copy(ROOT / "tests" / "workloads" / f"{workload}.jl", ".")
    threads = {"gc_threads": ["-t", 4], "safepoints": ["-t", 3]}.get(workload, [])
    program = program or tool("julia", f"julia-{version}")
    return ["env", f"HOME={Path.cwd()}", program, *threads, script, seconds, "ready"]


def wait_until_ready(program):
    while not Path("ready").exists():
        assert program.poll() is None
        time.sleep(0.05)


def assert_named(recording, workload):
    recording.assert_whole(0.995, unless="time in the kernel")
    if workload == "chain":
        for function in ("mycmp", "gemm!"):
            stacks = [stack for stack in recording.whole_stacks() if function in stack]
            stacks = [stack for stack in stacks if "level6" in stack]
            assert all(has_run(stack, *LEVELS) for stack in stacks) and len(stacks) > 0
        assert recording.count(lambda stack: has_run(stack, "mycmp", "inner_inlined")) > 0
    elif workload == "gc_threads":
        assert (
            recording.count(
                lambda s: s[0] == "start_task" and has_run(s, "macro expansion", "rand")
            )
            > 0
        )
    else:
        assert recording.total("jl_compile_method_internal") > recording.samples / 20


@pytest.mark.variants
@EACH_VERSION
@pytest.mark.parametrize("workload", ["chain", "compile", "gc_threads"])
def test_attached_as_an_ordinary_user(version, workload):
    [unspool] = as_user(UNSPOOL)
    with started(*AS_USER, *julia(version, workload, 100)) as program:
        wait_until_ready(program)

        def samples_at_safepoints(*options):
            recording = record("-p", program.pid, *options, prefix=AS_USER, unspool=unspool)
            assert_named(recording, workload)
            return recording.count(lambda s: s[0] == "start_task" and "[signal]" in s)

        samples_at_safepoints("-d", 3)
        # A collection may find every other thread idle. Each recording is checked all the same.
        wait_until(lambda: samples_at_safepoints("-d", 1.5, "--wall") or workload != "gc_threads")


@pytest.mark.full
@EACH_VERSION
def test_launched(version):
    recording = record("--", *julia(version, "chain", 2))
    assert_named(recording, "chain")
    assert perfetto_errors("unspool.fxt") == []
    assert perfetto("unspool.fxt", "select count(*) from perf_sample") == [[str(recording.samples)]]
    lines = perfetto(
        "unspool.fxt",
        "select source_file, line_number from stack_profile_symbol where name = 'level3'",
    )
    assert {(Path(file).name, line) for file, line in lines} == {("chain.jl", "19")}


@pytest.mark.variants
@EACH_VERSION
def test_regular_expressions(version):
    recording = record("--", *julia(version, "regex", 2))
    recording.assert_whole(0.98)
    matching = [stack for stack in recording.whole_stacks() if stack[-1].startswith("[jit+")]
    assert all("count_calls" in stack and "pcre2_jit_match_8" in stack for stack in matching)
    assert recording.count(lambda s: s in matching and s[-2].startswith("[jit+")) > 50


@pytest.mark.full
@pytest.mark.parametrize("version", ["1.9", "1.12"])
def test_without_symbols_for_its_registry(version):
    tool("julia", f"julia-{version}")
    installed = TOOLS / f"julia-{version}"
    run("cp", "-rs", installed, "julia")
    for name in (
        "bin/julia",
        *(path.relative_to(installed) for path in installed.glob("lib/**/libjulia*")),
    ):
        os.remove(f"julia/{name}")
        run("cp", "-P", installed / name, f"julia/{name}")
    run(tool("strip"), os.path.realpath("julia/lib/julia/libjulia-codegen.so"))
    with started(*julia(version, "chain", 100, "julia/bin/julia")) as program:
        wait_until_ready(program)
        assert (
            f"{Path.cwd()}/julia/lib/julia/libjulia-codegen"
            in Path(f"/proc/{program.pid}/maps").read_text()
        )
        assert_named(record("-p", program.pid, "-d", 1.5), "chain")
