"""The headers and objects of `unspool dtrace`, put through real compilers, linkers and tracers."""

import os
import re
import struct
from pathlib import Path

import macos
import pytest
from dtrace_tools import trace_until_seen
from harness import BUILD, ROOT, UNSPOOL, run, started, tool
from probe_tools import gdb

SHOP = """
typedef unsigned short aisle_t;
provider shop {
    probe open();
    probe item__sold(const char *name, int count, double price, aisle_t, struct till *, bool paid);
    probe limits(int8_t, uint8_t, int64_t, uint64_t, float, Undeclared);
    probe many(int, int, int, int, int, int, int, int, int, int, int, long last);
};
provider depot {
    probe left(unsigned);
};
#pragma D attributes Evolving/Evolving/Common provider shop provider
"""

TYPES = """
#include <stdbool.h>
typedef unsigned short aisle_t;
typedef short Undeclared;
#include "shop.h"
"""

# It fires in one file and checks in another, once for each line of input.
SELL = (
    TYPES
    + """
int sell(int count);
int sell(int count)
{
    char name[] = {'t', 'e', 'a', 0};
    SHOP_OPEN();
    SHOP_ITEM_SOLD(name, --count, 3.5, 40000, (struct till *)4096, true);
    SHOP_LIMITS(-128, 255, -5000000000, 18000000000000000000u, 0.25f, -7);
    SHOP_MANY(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    if (DEPOT_LEFT_ENABLED())
        DEPOT_LEFT(4000000000u);
    return count;
}
"""
)
MAIN = (
    TYPES
    + """
#include <stdio.h>
int sell(int count);
int main(void)
{
    do {
        printf("%d %d %d\\n", sell(-1), !!SHOP_ITEM_SOLD_ENABLED(), !!SHOP_MANY_ENABLED());
        fflush(stdout);
    } while (getchar() != EOF);
    return 0;
}
"""
)

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wundef", "-Werror"]
LIBRARY = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lunspool"]
INCLUDE = f"-I{ROOT}/include"


@pytest.fixture(autouse=True)
def sources(scratch, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    for name, text in {"shop.d": SHOP, "sell.c": SELL, "main.c": MAIN}.items():
        Path(name).write_text(text)


def dtrace(target, *flags, **options):
    return run(UNSPOOL, "dtrace", "--target", target, "-s", "shop.d", *flags, **options)


def build(target, *flags, compiler="gcc", cflags=("-O2",), linked=("shop.o",)):
    dtrace(target, "-h", *flags)
    run(tool(compiler), *STRICT, *cflags, INCLUDE, "-c", "sell.c", "main.c")
    dtrace(target, "-G", *flags, "sell.o", "main.o")
    library = LIBRARY if target == "runtime" else []
    link = ["-Wl,--fatal-warnings", "sell.o", "main.o", *linked, *library, "-o", "shop"]
    run(tool(compiler), *[flag for flag in cflags if not flag.startswith("-x")], *link)


def bits(kind, number):
    return int.from_bytes(struct.pack(kind, number), "little")


SCRIPT = r"""
usdt:*:shop:item__sold {
    printf("sold %s %d %lu %d %lu %d\n", str(arg0), arg1, arg2, arg3, arg4, arg5);
}
usdt:*:shop:limits { printf("limits %d %d %ld %lu %lu %d\n", arg0, arg1, arg2, arg3, arg4, arg5); }
usdt:*:depot:left { printf("left %lu\n", arg0); }
"""


@pytest.mark.variants
@pytest.mark.parametrize(
    "target, options",
    [
        ("linux", {}),
        ("linux", {"compiler": "clang", "cflags": ["-O0"], "linked": []}),
        ("linux", {"compiler": "g++", "cflags": ["-O2", "-flto", "-Wl,--gc-sections"]}),
        ("runtime", {}),
    ],
)
def test_bpftrace_reads_the_arguments(target, options):
    build(target, **options)
    expected = {
        f"sold tea -2 {bits('d', 3.5)} 40000 4096 1",
        f"limits -128 255 -5000000000 18000000000000000000 {bits('f', 0.25)} -7",
        "left 4000000000",
    }
    with started("./shop") as shop:
        assert shop.stdout.readline() == "-2 0 0\n"
        assert "-2 1 0\n" in trace_until_seen(shop, SCRIPT, expected)


UNDECLARED = """
#include "shop.h"
int main(void)
{
    struct { unsigned field : 3; } flags = {5};
    int count = -7;
    SHOP_OPAQUE(count++, 2.5, 0.75f, flags.field, (char *)4096, "tea");
    return count;
}
"""


@pytest.mark.variants
@pytest.mark.parametrize("target", ["linux", "runtime"])
@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang"])
def test_a_type_that_only_the_c_code_defines_may_be_floating(target, compiler):
    Path("shop.d").write_text("provider shop { probe opaque(A, B, C, D, E, F); };")
    dtrace(target, "-h")
    Path("main.c").write_text(UNDECLARED)
    run(tool(compiler), *STRICT, "-Wpedantic", INCLUDE, "main.c", *LIBRARY, "-o", "shop")
    run("./shop", status=256 - 6)
    commands = ["break main", "run", "break -probe-stap shop:opaque", "continue"]
    commands += [f"print $_probe_arg{i}" for i in range(5)]
    printed = re.findall(r"^\$\d = (.*)", run(*gdb("./shop", commands=commands)).stdout, re.M)
    assert list(map(int, printed)) == [-7, bits("d", 2.5), bits("f", 0.75), 5, 4096]


@pytest.mark.parametrize("target", ["linux", "runtime"])
def test_gdb_reads_twelve_arguments(target):
    build(target)
    commands = ["break main", "run", "break -probe-stap shop:many", "continue"]
    commands += ["print $_probe_argc", "print $_probe_arg6", "print $_probe_arg11"]
    output = run(*gdb("./shop", commands=commands), input="").stdout
    assert re.findall(r"^\$\d = (.*)", output, re.MULTILINE) == ["12", "7", "12"]


@pytest.mark.parametrize("target", ["linux", "darwin", "runtime"])
def test_headers_are_quiet_in_every_dialect_and_can_be_disabled(target):
    dtrace(target, "-h")
    for compiler, *flags in [
        ("gcc", "-std=c11"),
        ("g++", "-xc++"),
        ("clang", "-std=gnu99"),
        ("clang", "-xc++"),
    ]:
        pedantic = [] if target == "darwin" else ["-Wpedantic"]  # `$` in names is an extension
        run(tool(compiler), *flags, *STRICT, *pedantic, INCLUDE, "-fsyntax-only", "sell.c")
    run("gcc", "-DDTRACE_PROBES_DISABLED=1", "sell.c", "main.c", "-o", "shop")
    assert run("./shop", input="").stdout == "-1 0 0\n"


@pytest.mark.parametrize("architecture", macos.ARCHITECTURES)
def test_apples_linker_convention_patches_the_sites(architecture):
    dtrace("darwin", "-h")
    macos.clang(architecture, *STRICT, "-O2", "-c", "sell.c", "main.c")
    dtrace("darwin", "-G", "sell.o", "main.o")
    assert {
        "___dtrace_probe$depot$left$v1$" + b"unsigned".hex(),
        "___dtrace_isenabled$depot$left$v1",
        "___dtrace_stability$shop$v1$5_5_5_1_1_0_1_1_0_1_1_0_1_1_0",
        "___dtrace_typedefs$depot$v2",
    } <= macos.imports("sell.o")

    macos.ld64(architecture, "sell.o", "main.o", "shop.o", "-o", "shop")
    fire, enabled = {"arm64": ("1f2003d5", "000080d2"), "x86_64": ("900f1f4000", "33c0909090")}[
        architecture
    ]
    code = macos.machine_code("shop", "_sell")
    assert code.count(fire) == 5 and code.count(enabled) == 1


@pytest.mark.parametrize("architecture", macos.ARCHITECTURES)
def test_a_mach_o_object_needs_no_companion(architecture):
    dtrace("darwin", "-G", "-arch", architecture)
    macos.ld64(architecture, "-dylib", "shop.o", "-o", "empty.dylib")


def test_the_object_serves_systemtaps_header_too():
    run(tool("dtrace"), "-h", "-s", "shop.d")
    assert "Systemtap" in Path("shop.h").read_text()
    dtrace("linux", "-G")
    run("gcc", "-Wl,--fatal-warnings", "sell.c", "main.c", "shop.o", "-o", "shop")
    assert run("./shop", input="").stdout == "-2 0 0\n"


def test_the_object_is_made_for_its_companions_machine():
    compiler = tool("aarch64-linux-gnu-gcc")
    build("linux", compiler=compiler, cflags=["-O2", "-static", "-mbranch-protection=standard"])
    assert run(tool("qemu-aarch64"), "./shop", input="").stdout == "-2 0 0\n"
    assert re.search(r"Arguments: -1@x\d+ 1@x\d+ -8@x\d+ 8@x", run("readelf", "-n", "shop").stdout)
    assert "BTI" in run("readelf", "-n", "shop.o").stdout

    dtrace("linux", "-G", env={**os.environ, "CC": compiler})
    assert "AArch64" in run("readelf", "-h", "shop.o").stdout


def test_32_bits():
    dtrace("linux", "-h", "-32")
    dtrace("linux", "-G", "-32")
    run("gcc", "-m32", "-O2", "-ffreestanding", "-fPIC", "-c", "sell.c")
    run("ld", "-m", "elf_i386", "-shared", "--fatal-warnings", "sell.o", "shop.o", "-o", "shop.so")
    assert "Name: many" in run("readelf", "-n", "shop.so").stdout


def test_companions_are_never_changed():
    build("linux")
    before = Path("sell.o").read_bytes()
    assert "name another" in dtrace("linux", "-G", "-o", "sell.o", "sell.o", status=1).stderr
    assert "absent.o" in dtrace("linux", "-G", "absent.o", status=1).stderr
    assert Path("sell.o").read_bytes() == before


def test_the_check_in_cpythons_configure_script():
    Path("shop.d").write_text("BEGIN{}\n")
    dtrace("linux", "-G")
    run("gcc", "-shared", "-Wl,--fatal-warnings", "shop.o", "-o", "empty.so")


def test_lazy_probes_are_unseen_until_they_are_asked_for():
    def mapped_images(**environment):
        with started("./shop", env={**os.environ, **environment}) as shop:
            shop.stdout.readline()
            return Path(f"/proc/{shop.pid}/maps").read_text().count("memfd:")

    build("runtime", "-xlazyload")
    assert mapped_images() == 0 and mapped_images(UNSPOOL_PUBLISH="shop") > 0
