"""The drop-in libstapsdt, used through its ABI as bindings use it."""

import os
import sys

from harness import BUILD, run, started, tool
from probe_tools import bpftrace, listed, noted, traced

COMPAT = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "lib" / "compat")}

# The layouts are written out here, so that a change to our header cannot pass unseen.
BINDING = """
import sys
from ctypes import *

class Probe(Structure):
    _fields_ = [("name", c_char_p), ("formats", c_int * 6), ("fire", POINTER(c_ubyte)),
                ("provider", c_void_p), ("count", c_int), ("next", c_void_p)]

class Provider(Structure):
    _fields_ = [("name", c_char_p), ("probes", POINTER(Probe)), ("errno", c_int),
                ("error", c_char_p)]

lib = CDLL("libstapsdt.so.0")
lib.providerInit.restype = POINTER(Provider)
lib.providerAddProbe.restype = POINTER(Probe)
shop = lib.providerInit(b"shop")
sold = lib.providerAddProbe(shop, b"sold", 2, 8, -4)
"""


def python(script):
    return [sys.executable, "-u", "-c", BINDING + script]


def test_structures_and_errors():
    script = """
assert (shop[0].name, shop[0].errno, shop[0].error) == (b"shop", -1, None)
assert addressof(shop[0].probes[0]) == addressof(sold[0]) and sold[0].next is None
assert (sold[0].name, list(sold[0].formats), sold[0].count) == (b"sold", [8, -4, 0, 0, 0, 0], 2)
assert sold[0].provider == addressof(shop[0]) and not sold[0].fire and not lib.probeIsEnabled(sold)
assert lib.providerLoad(shop) == 0 and sold[0].fire and lib.providerUseMemfd(shop, 0) == 0
assert not lib.providerAddProbe(shop, b"wide", 13) and b"at most 12" in shop[0].error
assert lib.providerUnload(shop) == 0 and not sold[0].fire
lib.probeFire(sold, b"tea", 2)
lib.providerAddProbe(shop, b"sold", 0)
assert lib.providerLoad(shop) == -1 and shop[0].errno == 0 and b"already" in shop[0].error
lib.providerDestroy(shop)
"""
    run(*python(script), env=COMPAT)


def test_bpftrace_reads_arguments_after_a_namesake_is_destroyed():
    script = """
namesake = lib.providerInit(b"shop")
assert lib.providerLoad(namesake) == lib.providerLoad(shop) == 0
lib.providerDestroy(namesake)
print()
for line in sys.stdin:
    lib.probeFire(sold, b"tea", -2)
"""
    with started(*python(script), env=COMPAT) as program:
        program.stdout.readline()

        def poke():
            print(file=program.stdin, flush=True)

        assert traced(program.pid, "shop:sold", '"%s %d", str(arg0), arg1', poke) == "tea -2"


def test_a_binding_that_looks_for_the_trap_itself():
    script = """
import signal, time
signal.alarm(60)
lib.providerLoad(shop)
def enabled():
    return sold[0].fire[0] & 0x90 != 0x90
for wanted in (False, True, False):
    while enabled() != wanted or lib.probeIsEnabled(sold) != wanted:
        time.sleep(0.01)
    print(wanted)
"""
    with started(*python(script), env=COMPAT) as program:
        assert program.stdout.readline() == "False\n"
        with bpftrace(program.pid, "usdt:*:shop:sold { @ = count(); }"):
            assert program.stdout.readline() == "True\n"
        assert program.stdout.readline() == "False\n"


def test_odd_names_seven_arguments_and_a_real_file(scratch):
    script = """
lib.providerUseMemfd(shop, 0)
lib.providerAddProbe(shop, b"7 up", 7, 1, -1, 2, -2, 4, -4, -8)
print(lib.providerLoad(shop))
sys.stdin.read()
"""
    with started(*python(script), env={**COMPAT, "TMPDIR": str(scratch)}) as program:
        assert program.stdout.readline() == "0\n"
        assert noted(*scratch.iterdir())["shop:_7_up"].count("@") == 7
        assert listed("-p", program.pid)["shop:sold"]["state"] == "disabled"


def test_an_installation_shadows_nothing_and_its_parts_find_each_other(scratch):
    run(tool("cmake"), "--install", BUILD, "--prefix", scratch)
    (library,) = scratch.rglob("libstapsdt.so.0")
    assert library.parent.parts[-2:] == ("unspool", "compat")
    assert str(scratch) in run("ldd", library).stdout
    run(*python(""), env={**os.environ, "LD_LIBRARY_PATH": str(library.parent)})

    script = "import unspool; print(open('/proc/self/maps').read())"
    environment = {**os.environ, "PYTHONPATH": str(scratch / "share/unspool/python")}
    assert f"{scratch}/lib/libunspool" in run(sys.executable, "-c", script, env=environment).stdout
