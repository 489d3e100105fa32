"""Go, Rust and C++, with and without their symbols."""

import re

import pytest
from captures import GO, built_by_go
from harness import ROOT, perfetto, run, started, tool
from recordings import has_run, is_whole, record, record_as_user

WORKLOADS = ROOT / "tests" / "workloads"
GO_CHAIN = ("runtime.goexit", "main.main.func1", *(f"main.level{n}" for n in range(1, 5)))
# One for each version of the table's format.


pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.full
@pytest.mark.parametrize("version", GO)
def test_stripped_go_has_names_lines_and_inlined_calls(version):
    recording = record_as_user(program=[built_by_go(version, "chain.go", "-ldflags=-s -w"), 0.5])
    assert "no symbols" in run("nm", "program").stderr
    right = recording.count(lambda stack: stack[: len(GO_CHAIN)] == GO_CHAIN)
    assert right >= 0.99 * recording.total("main.level4") > 0
    assert recording.count(lambda stack: has_run(stack, "main.level4", "main.inlined")) > 0

    source = (WORKLOADS / "chain.go").read_text().splitlines()
    query = "select distinct source_file, line_number from stack_profile_symbol where name = '%s'"
    [[file, line]] = perfetto("unspool.fxt", query % "main.level2")
    assert file.endswith("/chain.go") and source[int(line) - 1].startswith("func level2")


@pytest.mark.full
@pytest.mark.parametrize("version", GO)
def test_go_is_followed_from_stack_to_stack(version):
    with started(built_by_go(version, "switches.go"), 60) as process:
        recording = record("--wall", "-d", 1, "-p", process.pid)
    assert_switches(recording)


def assert_switches(recording):
    recording.assert_whole(0.98)
    into_c = ("main.callsC", "main._Cfunc_c_caller", "runtime.cgocall", "runtime.asmcgocall")
    expected = {
        "c_spin": (*into_c, "c_caller"),
        "main.spin": (*into_c, "c_caller", "crosscall2", "main.goCallback"),
        "time.Now": ("main.main",),
    }
    for leaf, callers in expected.items():
        stacks = [s for s in recording.stacks if leaf in s and "main.main" in s or s[-1] == leaf]
        assert stacks
        for stack in filter(is_whole, stacks):
            assert stack[:3] == ("runtime.goexit", "runtime.main", "main.main")
            assert tuple(frame for frame in stack if frame in callers) == callers
    switched = [stack for stack in recording.stacks if "runtime.systemstack" in stack]
    assert any(stack[0] == "runtime.goexit" for stack in switched)


@pytest.mark.variants
@pytest.mark.parametrize("version", ["current", "1.19"])
def test_a_go_panic_is_under_the_instruction_that_faulted(version):
    recording = record("--", built_by_go(version, "panics.go"), 0.3)
    callers = ("runtime.goexit", "runtime.main", "main.main", "main.load", "runtime.sigpanic")
    recording.assert_callers("main.spin", lambda stack: stack[:5] == callers)


@pytest.mark.variants
@pytest.mark.parametrize(
    "compiler, source, chain",
    [
        ("rustc", "chain.rs", "chain::level1 chain::level2 chain::level3 chain::level4"),
        (
            "g++",
            "chain.cpp",
            "chain::level1 chain::level2 chain::Last::level3 chain::level4<300000>",
        ),
    ],
)
def test_rust_and_cpp_stripped_or_not(compiler, source, chain):
    run(tool(compiler), "-O", WORKLOADS / source, "-o", "named")
    chain = tuple(chain.split())
    recording = record("--", "./named", 0.3)
    recording.assert_callers(chain[-1], lambda stack: has_run(stack, *chain), at_least=10)

    run("strip", "named", "-o", "stripped")
    recording = record("--", "./stripped", 0.3)
    recording.assert_whole(0.99, at_least=10)
    symbols = re.findall(r"^0*(\w+) [tTW] .*level(\d)", run("nm", "named").stdout, re.M)
    starts = sorted(symbols, key=lambda symbol: symbol[1])
    labels = tuple(f"[stripped+0x{address}]" for address, _ in starts)
    assert recording.stacks.most_common(1)[0][0][-4:] == labels


@pytest.mark.variants
@pytest.mark.parametrize("cipher", ["aes-256-gcm", "chacha20-poly1305"])
def test_the_assembly_of_tls_ciphers(cipher):
    speed = [tool("openssl"), "speed", "-seconds", 1, "-bytes", 16384, "-evp", cipher]
    recording = record("--", *speed)
    recording.assert_whole(0.99, at_least=20)  # its second is by the wall clock
    ciphering = recording.count(lambda s: "__libc_start_main" in s and "EVP_EncryptUpdate" in s)
    assert ciphering > 0.8 * recording.samples
