import functools
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, perfetto, perfetto_errors, run, tool
from recordings import record

NAMED = PROGRAMS / "known_names"
SYMBOLS = (
    "main",
    "julia_set_2",
    "core::fmt::write",
    "mycrate::foo::bar",
    "push!",
    "shop::Basket<int>::total",
)
WITH_INLINED = (*SYMBOLS, "shop::Basket<int>::inlined_method", "innermost_inlined")

pytestmark = pytest.mark.usefixtures("scratch")


def hottest(program, **options):
    stack = record("--", program, 0.2, **options).stacks.most_common(1)[0][0]
    return stack[3:]  # less the C library's start-up


def strip(*options):
    run(tool("objcopy"), "--only-keep-debug", NAMED, "program.debug")
    run(tool("objcopy"), "--strip-all", *options, NAMED, "program")


def test_names_lines_and_inlined_frames():
    assert hottest(NAMED) == WITH_INLINED
    source = ROOT / "tests/programs/known_names.cpp"
    lines = {
        text.split("// ")[-1]: str(n) for n, text in enumerate(source.read_text().splitlines(), 1)
    }
    rows = perfetto(
        "unspool.fxt", "select name, source_file, line_number from stack_profile_symbol"
    )
    assert ["innermost_inlined", str(source), lines["the hot line"]] in rows
    assert ["shop::Basket<int>::total", str(source), lines["the calling line"]] in rows
    assert perfetto_errors("unspool.fxt") == []


def test_stripped_code_is_shown_by_module_and_function_start():
    strip()
    starts = {
        line.split()[-1]: int(line.split()[0], 16)
        for line in run("nm", "--defined-only", NAMED).stdout.splitlines()
    }
    assert hottest("./program")[:2] == tuple(f"[program+{starts[f]:#x}]" for f in SYMBOLS[:2])


@pytest.mark.parametrize("options", [[], ["--remove-section=.note.gnu.build-id"]])
def test_debuglink(options):
    strip("--add-gnu-debuglink=program.debug", *options)
    assert hottest("./program") == WITH_INLINED
    shutil.copy(PROGRAMS / "known_stacks", "program.debug")
    assert all(name.startswith("[program+0x") for name in hottest("./program"))


def test_debug_file_by_build_id():
    stack = record("--", NAMED, 0.2).stacks.most_common(1)[0][0]
    assert "__libc_start_call_main" in stack  # a local function, named only in libc6-dbg


def test_mini_debug_info():
    run(tool("objcopy"), "--strip-debug", "--only-keep-debug", "-R", ".debug_*", NAMED, "symbols")
    run(tool("xz"), "symbols")
    strip("--add-section", ".gnu_debugdata=symbols.xz")
    assert hottest("./program") == SYMBOLS


def test_debuginfod(scratch):
    strip()
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "program").stdout)[1]
    os.makedirs(f"served/buildid/{build_id}")
    os.rename("program.debug", f"served/buildid/{build_id}/debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        environment = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(scratch / "cache"),
        }
        try:
            stack = hottest("./program", env=environment)
        finally:
            server.shutdown()
    assert (stack[0], *stack[-3:]) == ("main", *WITH_INLINED[-3:])


def test_a_recording_needs_no_binaries():
    shutil.copy(NAMED, "program")
    before = record("--", "./program", 0.2)
    Path("program").unlink()
    assert type(before)().stacks == before.stacks
