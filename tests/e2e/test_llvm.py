"""The JITs of lli and PostgreSQL. Numba's is with CPython's tests."""

import os
import re
import signal
import time

import pytest
from harness import AS_USER, ROOT, TOOLS, missing, run, started, tool
from recordings import has_run, is_whole, record

CHAIN = ("level1", "level2", "level3", "level4")
POSTGRES = TOOLS / "postgresql/usr/lib/postgresql/15/bin"
QUERY = "select sum(i * j % 1003) from generate_series(1, 1500) i, generate_series(1, 2000) j"


@pytest.fixture(autouse=True)
def keep_jitdumps_out_of_home(scratch, tmp_path, monkeypatch):
    """Debian's lli writes one whether or not anything is watching."""
    monkeypatch.setenv("JITDUMPDIR", str(tmp_path))


def under_lli(*flags, debug=()):
    source = ROOT / "tests/workloads/chain.c"
    run(tool("clang"), "-O2", *debug, "-S", "-emit-llvm", source, "-o", "chain.ll")
    recording = record("--", tool("lli-14"), *flags, "chain.ll", 0.3)
    assert sorted(os.listdir()) == ["chain.ll", "unspool.fxt"]
    return recording


@pytest.mark.variants
@pytest.mark.parametrize(
    "flags, debug",
    [
        (["--jit-kind=mcjit"], []),
        (["--jit-kind=orc"], []),
        (["--jit-kind=orc-lazy"], []),
        (["--jit-kind=orc", "--jit-linker=jitlink"], ["-g"]),
    ],
)
def test_a_callback_through_the_c_library(flags, debug):
    recording = under_lli(*flags, debug=debug)
    recording.assert_callers(
        "level4", lambda s: s[0] == "_start" and "qsort_r" in s and has_run(s, *CHAIN)
    )
    assert "JITLink" not in recording.result.stderr


def test_jitlink_without_debug_information_is_whole_and_says_how_to_get_names():
    recording = under_lli("--jit-kind=orc", "--jit-linker=jitlink")
    stack, count = recording.stacks.most_common(1)[0]
    assert count > 100 and stack[0] == "_start" and "qsort_r" in stack
    assert [frame.startswith("[jit+") for frame in stack[-5:]] == [False, True, True, True, True]
    assert recording.result.stderr.count("clang -g") == 1


@pytest.fixture
def cluster():
    if not POSTGRES.exists():
        missing("PostgreSQL")
    run(*AS_USER, POSTGRES / "initdb", "-NA", "trust", "-U", "owner", "--no-locale", "-D", "data")


@pytest.mark.full
def test_postgresql_launched(cluster):
    server = [*AS_USER, POSTGRES / "postgres", "--single", "-D", "data", "-c", "jit_above_cost=0"]
    for options, is_named in [((), True), (("--no-setup",), False)]:
        recording = record(*options, "--", *server, "postgres", input=QUERY)
        assert any("evalexpr" == stack[-1] for stack in recording.stacks) == is_named
        assert ("added -c jit_debugging_support" in recording.result.stderr) == is_named
    for command in [[POSTGRES / "postgres", "--version"], ["echo", "postgres", "-D", "data"]]:
        assert "jit_debugging" not in record("--", *command).result.stderr


@pytest.mark.full
def test_postgresql_attached(cluster, scratch):
    server = [
        POSTGRES / "postgres",
        "-D",
        "data",
        "-h",
        "",
        "-k",
        scratch,
        "-c",
        "jit_above_cost=0",
    ]
    psql = [tool("psql"), "-X", "-h", scratch, "-U", "owner", "postgres", "-c"]

    def recorded_query(options):
        with started(*psql[:-1], "-At", env={**os.environ, "PGOPTIONS": options}) as client:
            print("select pg_backend_pid();", file=client.stdin, flush=True)
            backend = client.stdout.readline().strip()
            print(f"{QUERY} \\watch 0.001", file=client.stdin, flush=True)
            return record("-d", 1, "-p", backend)

    with started(*AS_USER, *server) as process:
        try:
            while run(*psql, "select", status=None).returncode:
                assert process.poll() is None
                time.sleep(0.05)
            plain, named = recorded_query(""), recorded_query("-c jit_debugging_support=on")
        finally:
            process.send_signal(signal.SIGQUIT)  # which also ends its children
            process.wait()

    for recording, pattern in [(plain, "PostgreSQL JIT code"), (named, r"evalexpr$")]:
        stacks = [s for s in recording.stacks if any(re.match(pattern, frame) for frame in s)]
        whole = [s for s in stacks if is_whole(s)]
        assert whole and all(s[0] == "_start" and "standard_ExecutorRun" in s for s in whole)
        assert ("jit_debugging_support" in recording.result.stderr) == (recording is plain)
