"""The drop-in libusdt on Linux. Its Darwin half is among the cases of test_darwin_backend.py."""

import pytest
from dtrace_tools import trace_until_seen
from harness import BUILD, PROGRAMS, run, started
from probe_tools import listed

SCRIPT = r"""
usdt:*:shop:item-sold { printf("%s %ld %ld\n", str(arg0), arg1, arg2); }
usdt:*:shop:wide { printf("wide %ld %ld\n", arg1, arg2); }
"""


def counts(program):
    probes = listed("-p", program.pid).values()
    return {each["name"]: len(each["arguments"]) for each in probes if each["provider"] == "shop"}


def redefine(program):
    print("redefine", file=program.stdin, flush=True)
    assert program.stdout.readline() == "0 0\n"


@pytest.mark.parametrize("library", ["usdt", "usdt-static"])
def test_bpftrace_reads_whole_words(library, scratch):
    with started(PROGRAMS / f"{library}-user") as program:
        assert program.stdout.readline() == "0 0\n"
        redefine(program)
        assert "1 1\n" in trace_until_seen(program, SCRIPT, {f"tea -2 {1 << 40}", "wide -2 0"})
        program.stdin.close()
        assert program.wait() == 0


def test_probes_come_and_go():
    with started(PROGRAMS / "usdt-static-user") as program:
        program.stdout.readline()
        assert counts(program) == {"item-sold": 3, "empty___item-sold": 1}
        redefine(program)
        assert counts(program) == {"item-sold": 3, "wide": 32}


def test_it_exports_libusdts_functions_and_no_others():
    names = run("nm", "-D", "--defined-only", "-j", BUILD / "lib/compat/libusdt.so").stdout.split()
    assert len(names) == 12 and all(name.startswith("usdt_") for name in names)
