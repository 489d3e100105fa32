"""Probes from bindings/python."""

import ctypes
import enum
import fractions
import gc
import mmap
import os
import sys
import threading

import pytest
from harness import ROOT, run
from probe_tools import DOUBLE_BITS, FLOAT_BITS, bpftrace, listed, traced, until

PACKAGE = ROOT / "bindings" / "python"


@pytest.fixture
def unspool(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE)
    return __import__("unspool")


def own(name):
    return listed("-p", os.getpid()).get(name)


def signature(name):
    return [(argument["type"], argument["name"]) for argument in own(name)["arguments"]]


def test_declared_types_under_bpftrace(unspool):
    shop = unspool.Provider("declared")
    kinds = {"count": ctypes.c_int8, "weight": ctypes.c_float, "price": float, "big": int}
    sold = shop.probe("sold", str, bytes, **kinds)
    assert shop.load() and not sold.enabled
    assert signature("declared:sold")[1:3] == [("char *", None), ("int8_t", "count")]

    def poke():
        sold.fire("thé", b"cup", -2, 1.5, -2.25, 2**64 - 1)

    printed = '"%s %s %d %u %lu %lu", str(arg0), str(arg1), arg2, arg3, arg4, arg5'
    line = traced(os.getpid(), "declared:sold", printed, poke)
    assert line == f"thé cup -2 {FLOAT_BITS} {DOUBLE_BITS} {2**64 - 1}"


def test_bpftrace_reads_a_string_on_a_page_that_was_never_touched(unspool, tmp_path):
    (tmp_path / "text").write_bytes(b"cold\0")
    provider = unspool.Provider("untouched")
    probe = provider.probe("said", str, str)
    provider.load()
    with open(tmp_path / "text", "r+b") as file:
        text = ctypes.c_char.from_buffer(mmap.mmap(file.fileno(), 0))

    def poke():
        addresses = ctypes.c_void_p(ctypes.addressof(text)), ctypes.c_void_p(4096)
        unspool._library.library.usp_probe_fire(ctypes.c_void_p(probe._handle), *addresses)

    assert traced(os.getpid(), "untouched:said", '"<%s>", str(arg0)', poke) == "<cold>"


def test_types_from_values_and_keywords_in_any_order(unspool):
    size = enum.IntEnum("Size", "small large").large
    unspool.probe("valued", "odd", True, size, fractions.Fraction(1, 2), ctypes.c_uint16(1), long=1)
    types = [kind for kind, _ in signature("valued:odd")]
    assert types == ["bool", "int64_t", "double", "uint16_t", "int64_t"]

    assert not unspool.query("valued", "sold", item=str, count=int)

    def poke():
        unspool.probe("valued", "sold", count=ctypes.c_long(2), item="tea")

    assert traced(os.getpid(), "valued:sold", '"%s %d", str(arg0), arg1', poke) == "tea 2"


def test_lazy_publish_unload_and_collection(unspool):
    provider = unspool.Provider("sleepy", lazy=True)
    woke = provider.probe("woke")
    assert provider.load() and own("sleepy:woke")["state"] == "unpublished"
    assert provider.publish() and own("sleepy:woke")["state"] == "disabled"
    provider.unload()
    del provider
    gc.collect()
    assert own("sleepy:woke")["state"] == "unloaded" and not woke.enabled
    del woke
    assert own("sleepy:woke") is None


def test_firing_answers_the_doorbell(unspool):
    provider = unspool.Provider("rung", lazy=True)
    unspool.probe("rung", "fired", 1)
    assert own("rung:fired")["state"] == "unpublished" and provider.error is None
    asking = threading.Thread(target=listed, args=("-p", os.getpid(), "--publish", "--timeout", 60))
    asking.start()
    until(lambda: unspool.probe("rung", "fired", 1) or not asking.is_alive())
    assert own("rung:fired")["state"] == "disabled"


def test_mistakes(unspool):
    provider = unspool.Provider("mistaken")
    probe = provider.probe("probe", int)
    for error, words, mistake in (
        (ValueError, "column 2", lambda: unspool.Provider("a b")),
        (ValueError, "column 2", lambda: provider.probe("a\0b")),
        (ValueError, "already defined", lambda: provider.probe("probe", str)),
        (ValueError, "more than 12", lambda: provider.probe("wide", *[int] * 13)),
        (TypeError, "cannot pass", lambda: provider.probe("listed", list)),
        (TypeError, "cannot pass", lambda: provider.probe("signed", "int count")),
        (TypeError, "takes 1 arguments", probe.fire),
    ):
        with pytest.raises(error, match=words):
            mistake()


def test_a_tracer_cannot_make_a_program_raise(unspool):
    provider = unspool.Provider("narrow")
    probe = provider.probe("byte", ctypes.c_uint8)
    provider.load()
    with bpftrace(os.getpid(), "usdt:*:narrow:byte { @ = count(); }"):
        until(lambda: probe.enabled)
        with pytest.warns(RuntimeWarning, match="does not fit in uint8_t") as warnings:
            for value in (255, 256, "text"):
                probe.fire(value)
    assert len(warnings) == 1


def test_without_the_library():
    script = """
import unspool
unspool.probe("a", "b", 1)
provider = unspool.Provider("c")
assert not (unspool.available() or provider.probe("d").enabled or provider.load())
assert "UNSPOOL_LIBRARY" in provider.error
"""
    environment = {**os.environ, "UNSPOOL_LIBRARY": "/absent", "PYTHONPATH": str(PACKAGE)}
    assert run(sys.executable, "-Bc", script, env=environment).stderr == ""
