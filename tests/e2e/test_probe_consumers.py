"""Tracers that we did not write list the probes and read their arguments."""

import os
import platform
import re
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, need_root, run, started, tool
from probe_tools import (
    EVERY_NUMBER,
    EVERY_TYPE,
    FILE,
    HOST,
    WIDE,
    assert_shop_is_traceable,
    bpftrace,
    compiled,
    compiled_for_arm64,
    gdb,
    hosting,
    library_built_with,
    listed,
    noted,
    traced,
    until,
)

EVERY_PROBE = ["provider shop 0", f"probe every {EVERY_TYPE}", "load"]
PRINT_EVERY_ARGUMENT = [
    "print (char *)$_probe_arg0",
    *(f"print $_probe_arg{i}" for i in range(1, 12)),
]

BPF_PROGRAM = """
#include <linux/bpf.h>
#include <linux/ptrace.h>
#include <stdbool.h>
#include <stddef.h>
#include <bpf/usdt.bpf.h>

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, int);
    __type(value, long[12]);
} seen SEC(".maps");

SEC("usdt") int store(struct pt_regs *context)
{
    long *arguments = bpf_map_lookup_elem(&seen, &(int){0});
    for (int i = 0; arguments && i < 12; i++)
        bpf_usdt_arg(context, i, &arguments[i]);
    return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
"""


def assert_gdb_printed_every_argument(output):
    string, *numbers = re.findall(r"^\$\d+ = (.*)", output, re.M) or [output]
    assert string.endswith('"tea"') and [int(n.split()[0]) for n in numbers] == EVERY_NUMBER


def test_readelf_finds_a_sound_file_with_notes_and_a_build_id():
    with hosting() as host:
        host.do(*EVERY_PROBE)
        (image,) = host.images()
        before = run("readelf", "--all", "--enable-checks", "--debug-dump=frames", image)
        assert before.stderr == ""
        sizes = re.findall(r"(-?\d)@", noted(image)["shop:every"])
        assert sizes == "8 -1 1 -2 2 -4 4 -8 8 1 4 8".split()

        host.do("probe none")
        assert noted(image)["shop:none"] == ""
        after = run("readelf", "-n", image)
        assert len(set(re.findall(r"Build ID: (\w{32})", before.stdout + after.stdout))) == 2


def test_a_wide_probe_shows_its_first_twelve_arguments():
    with hosting() as host:
        host.do(f"provider shop {WIDE}", "probe wide " + ",".join(["int"] * 32), "load")
        assert noted(*host.images())["shop:wide"].count("@") == 12
        assert host.ask("probe wider " + ",".join(["int"] * 33))[1].endswith("32 arguments")


# The second makes the library choose the sites that it would on an old kernel.
@pytest.mark.parametrize("prefix", [[], ["setarch", "--uname-2.6"]], ids=["new", "old"])
def test_bpftrace_reads_arguments_and_raises_the_semaphore(prefix):
    with hosting(*prefix, HOST) as host:
        host.do("provider shop 0", "probe sold char *, int8_t, uint64_t, double", "load")
        assert host.do("check sold") == 0
        printed = '"%s %d %lu %lx", str(arg0), arg1, arg2, arg3'
        line = traced(host.pid, "shop:sold", printed, lambda: host.do("fire sold tea 255 -1 3.5"))
        assert line == f"tea -1 {2**64 - 1} 400c000000000000"
        until(lambda: host.do("check sold") == 0)


def test_bpftrace_sees_a_probe_added_while_another_is_traced():
    with hosting() as host:
        host.open_shop()
        with bpftrace(host.pid, "usdt:*:shop:sold { @ = count(); }"):
            until(lambda: host.do("check sold"))
            host.do("probe late int")
            assert host.do("check late") == 0
            assert (
                traced(host.pid, "shop:late", '"%d", arg0', lambda: host.do("fire late 7")) == "7"
            )
            assert host.do("unload", "check sold") == 0
            assert host.do("load", "check sold") == 1


def test_bpftrace_is_not_misled_by_a_descriptor_with_the_same_inode_number(scratch):
    """It matches inode numbers without their devices, and a new tmpfs can give any small number."""
    need_root()
    allowed = os.sched_getaffinity(0)
    mount = f"mount -t tmpfs none {scratch} && exec {HOST}"
    with hosting("unshare", "--mount", "sh", "-c", mount) as host:
        # Each processor numbers its files in memory in sequence.
        os.sched_setaffinity(host.pid, {min(allowed)})
        host.do("provider first 0", "probe first", "load")
        last = host.images()[0].stat().st_ino
        host.do("free")
        if last > 50_000:
            pytest.skip("this machine's inode numbers are too high to collide with")
        inside = Path(f"/proc/{host.pid}/root{scratch}")
        for name in range(last + 20):
            (inside / str(name)).touch()
            if (inside / str(name)).stat().st_ino > last:
                host.do(f"open {scratch}/{name}")
        host.open_shop()
        assert_shop_is_traceable(host)


def test_libbpf_reads_twelve_arguments(scratch):
    need_root()
    machine = platform.machine()
    architecture = {"x86_64": "x86", "aarch64": "arm64"}[machine]
    options = [f"-D__TARGET_ARCH_{architecture}", f"-I/usr/include/{machine}-linux-gnu", "-xc", "-"]
    run(tool("clang"), "-target", "bpf", "-O2", "-g", "-c", "-o", "o", *options, input=BPF_PROGRAM)
    with hosting() as host:
        host.do(*EVERY_PROBE)
        path = listed("-p", host.pid)["shop:every"]["path"]
        with started(PROGRAMS / "probe_libbpf", "o", host.pid, path, "shop", "every") as tracer:
            assert tracer.stdout.readline() == "attached\n"
            host.do("fire-every-type every")
            numbers = [int(word) % 2**64 for word in tracer.communicate("\n")[0].split()]
    assert numbers[1:] == [number % 2**64 for number in EVERY_NUMBER]


def test_gdb_stops_at_a_probe_added_after_it_started_and_unwinds_from_there(scratch):
    lines = ["provider shop 0", "probe first", "load", f"probe every {EVERY_TYPE}"]
    Path("input").write_text("\n".join([*lines, "fire-every-type every", ""]))
    commands = ["set breakpoint pending on", "break -probe-stap shop:every", "run <input"]
    output = run(*gdb(HOST, commands=[*commands, *PRINT_EVERY_ARGUMENT, "backtrace"])).stdout
    assert_gdb_printed_every_argument(output)
    assert re.search(r"#0 .* unspool_probe .*#\d .* main ", output, re.S)


def test_perf_accepts_a_real_file_which_is_gone_at_exit(scratch):
    with hosting(env={**os.environ, "TMPDIR": str(scratch)}) as host:
        host.open_shop(FILE)
        (image,) = scratch.glob("unspool-*.so")
        perf = [tool("perf"), "--buildid-dir", scratch / "cache"]
        run(*perf, "buildid-cache", "--add", image)
        assert "sdt_shop:sold" in run(*perf, "list", "sdt").stdout
        assert_shop_is_traceable(host)
    assert not image.exists()


@pytest.mark.variants
@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_musl(scratch, linking):
    library = library_built_with("musl", f"-DCMAKE_C_COMPILER={tool('musl-gcc')}")
    with hosting(compiled("musl-gcc", "probe_host", library, linking)) as host:
        host.do("provider first 0", "probe first", "load", "free")
        host.open_shop()
        assert_shop_is_traceable(host)
        assert listed("-p", host.pid).keys() == {"shop:sold", "unspool:doorbell"}


def test_arm64_under_qemu(scratch):
    program = compiled_for_arm64("probe_host")
    with hosting(tool("qemu-aarch64"), "-g", scratch / "stub", program) as host:
        print(*EVERY_PROBE, "fire-every-type every", sep="\n", file=host.process.stdin, flush=True)
        until((scratch / "stub").exists)
        commands = ["set sysroot /", f"target remote {scratch}/stub", "set breakpoint pending on"]
        commands += ["break -probe-stap shop:every", "continue", *PRINT_EVERY_ARGUMENT]
        commands += ["backtrace", "detach"]
        output = run(*gdb(program, commands=commands, program="gdb-multiarch")).stdout
        assert_gdb_printed_every_argument(output)
        assert re.search(r"#0 .* unspool_probe .*#\d .* main ", output, re.S)
        assert [host.process.stdout.readline() for _ in range(4)] == ["0 \n"] * 4
        assert len(listed(*host.images())["shop:every"]["arguments"]) == 12


def test_the_header_is_c11_and_cxx(scratch):
    source = "#include <unspool/probe.h>\nint f(usp_probe *p) { return usp_probe_enabled(p); }\n"
    for compiler, language in (("gcc", "c11"), ("clang", "c11"), ("g++", "c++11")):
        options = [f"-x{language[:-2]}", f"-std={language}", "-Wall", "-Wextra", "-Wpedantic"]
        run(tool(compiler), *options, "-Werror", f"-I{ROOT}/include", "-c", "-", input=source)
