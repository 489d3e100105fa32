"""Includes follow the layout in docs/architecture.md, and form no circle."""

import graphlib
import re

from harness import ROOT

# A folder may include those of earlier rows.
LAYERS = [
    ["lib/sys"],
    ["lib/fxt", "lib/jit"],
    ["lib/trace"],
    ["lib/probe", "lib/alloc"],
    ["lib/compat", "tool/base"],
    ["tool/arch", "tool/profile", "tool/dscript"],
    ["tool/unwind"],
    ["tool/process", "tool/views"],
    ["tool/elf", "tool/launch", "tool/probes"],
    ["tool/supervisor"],
    ["tool/code"],
    ["tool/jit", "tool/capture"],
    ["tool/runtimes", "tool/output"],
    ["tool/spans", "tool/sched"],
    ["tool/usdt"],
    ["tool/record"],
    ["tool/top", "tool/doctor"],
    ["tool/cli"],
]
ROW = {folder: row for row, folders in enumerate(LAYERS) for folder in folders}

# These know less than their rows allow.
KNOWS_ONLY = {
    "tool/unwind": {"tool/base", "tool/arch"},
    "tool/views": {"tool/base", "tool/profile"},
}

# Interfaces that earlier rows implement or ask.
INTERFACES = {"tool/code/module.h", "tool/runtimes/runtime.h", "tool/runtimes/terms.h"}

# How each runtime may be spelled, beside its folder's name.
RUNTIMES = {
    "beam": r"(?i)\bbeam|erlang|elixir",
    "cpython": r"(?i)python",
    "dotnet": r"(?i)dotnet|coreclr|\.NET\b",
    "go": r"\bgo_(table|rules|function|runtime)|\bGo\b|goroutine|pclntab",
    "hotspot": r"(?i)hotspot|\bjava\b|\bjvm",
    "julia": r"(?i)julia|jfptr",
    "llvm": r"(?i)\blli\b|numba|__orc",
    "php": r"(?i)\bphp|zend|opcache",
    "luajit": r"(?i)luajit",
    "postgresql": r"(?i)postgres",
    "unread": r"\b(Mono|Bun|Perl)\b",
    "ruby": r"(?i)(?<!j)ruby|\b[yz]jit",
    "v8": r"\b[Vv]8|\bNode\b|NODE_OPTIONS",
}


def includes(path):
    """The project's own headers that a file includes. Generated ones are not in the tree."""
    names = re.findall(r'^\s*#\s*include ["<](.+)[">]', path.read_text(), re.M)
    folders = [ROOT / "include", ROOT / "lib", ROOT / "tool"]
    found = [folder / name for name in names for folder in folders]
    return {str(header.relative_to(ROOT)) for header in found if header.is_file()}


GRAPH = {
    str(path.relative_to(ROOT)): includes(path)
    for top in ("include", "lib", "tool")
    for path in (ROOT / top).rglob("*.[ch]")
}


def folder_of(file):
    return "/".join(file.split("/")[:2])


def may_include(folder, other):
    if other in (folder, "include/unspool"):
        return True
    return other in KNOWS_ONLY.get(folder, ROW) and ROW[other] < ROW.get(folder, 0)


def test_no_circle_of_includes():
    assert "lib/trace/layout.h" in GRAPH["lib/trace/pool.h"]
    graphlib.TopologicalSorter(GRAPH).prepare()


def test_includes_point_down():
    upward = [
        f"{file} includes {header}"
        for file, headers in GRAPH.items()
        for header in headers
        if not may_include(folder_of(file), folder_of(header))
        and header not in INTERFACES
        and not re.match("tool/arch/.*/", file)  # each implements parts of several rows
    ]
    assert upward == []


def test_every_folder_has_a_layer():
    folders = {folder_of(file) for file in GRAPH if file.count("/") > 1}
    assert folders - {"include/unspool"} == set(ROW)


def files_with(pattern):
    tool = (file for file in GRAPH if file.startswith("tool/"))
    return {file for file in tool if re.search(pattern, (ROOT / file).read_text())}


def test_only_its_folder_and_the_table_name_a_runtime():
    folders = {path.name for path in (ROOT / "tool/runtimes").iterdir() if path.is_dir()}
    assert folders == set(RUNTIMES)
    for runtime, pattern in RUNTIMES.items():
        naming = files_with(pattern)
        outside = {file for file in naming if not file.startswith(f"tool/runtimes/{runtime}/")}
        assert naming - outside and outside <= {"tool/runtimes/runtimes.c"}


def test_only_the_architectures_files_know_it():
    """A runtime's frames differ between architectures, so its folder may have such files too."""
    knowing = files_with(r"\bX86_|Zydis|\b[re][bs]p\b|fsbase|\bA64_|arch/(x86_64|aarch64)/")
    own = re.compile(r"tool/arch/|tool/runtimes/.*_(x86_64|aarch64)\.c")
    assert knowing and [file for file in knowing if not own.match(file)] == []
