"""Probes from bindings/julia."""

import os
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run, started, tool
from probe_tools import DOUBLE_BITS, FLOAT_BITS, listed, traced

PACKAGE = ROOT / "bindings" / "julia"

PRECOMPILED = """
module Shop
using Unspool
@enum Size::UInt8 small large
function sell(item)
    @probe shop numbers Int8(-1) UInt16(2) true 'é' large Ptr{Int}(16)
    if @query shop sold
        @probe shop sold item SubString("teapot", 1, 3) :cup weight = 1.5f0 price = -2.25
    end
end
sell("while precompiling")
end
"""


@pytest.fixture(params=["1.10", "1.12"])
def julia(request, monkeypatch):
    monkeypatch.setenv("JULIA_DEPOT_PATH", f"{BUILD}/julia-depot:")
    monkeypatch.setenv("JULIA_LOAD_PATH", f"{PACKAGE}:@stdlib")
    return [tool("julia", f"julia-{request.param}"), "--startup-file=no"]


@pytest.mark.full
def test_the_packages_own_tests(julia):
    run(*julia, "--threads=2", PACKAGE / "test" / "runtests.jl", timeout=300)


@pytest.mark.full
def test_a_package_that_ran_its_probes_while_precompiling(julia, scratch, monkeypatch):
    Path("Shop.jl").write_text(PRECOMPILED)
    monkeypatch.setenv("JULIA_LOAD_PATH", f"{scratch}:{os.environ['JULIA_LOAD_PATH']}")
    script = 'using Shop; for i in 1:6000 Shop.sell("tea"); i == 1 && println(); sleep(0.01) end'
    with started(*julia, "-e", script) as shop:
        shop.stdout.readline()
        assert list((BUILD / "julia-depot").glob("compiled/*/Shop*")) != []
        probes = listed("-p", shop.pid)
        numbers = [argument["type"] for argument in probes["shop:numbers"]["arguments"]]
        assert numbers == ["int8_t", "uint16_t", "bool", "uint32_t", "uint8_t", "void *"]
        names = [argument["name"] for argument in probes["shop:sold"]["arguments"]]
        assert names == ["item", None, None, "weight", "price"]

        printed = '"%s %s %s %u %lu", str(arg0), str(arg1), str(arg2), arg3, arg4'
        assert traced(shop.pid, "shop:sold", printed) == f"tea tea cup {FLOAT_BITS} {DOUBLE_BITS}"
        printed = '"%d %d %d %d %d %d", arg0, arg1, arg2, arg3, arg4, arg5'
        assert traced(shop.pid, "shop:numbers", printed) == "-1 2 1 233 1 16"


@pytest.mark.variants
def test_without_the_library(julia, monkeypatch):
    monkeypatch.setenv("UNSPOOL_LIBRARY", "/absent")
    script = "using Unspool; @probe a b 1; print(Unspool.available(), @query a b Int)"
    result = run(*julia, "-e", script)
    assert result.stdout == "falsefalse"
