"""Includes follow the layout in docs/architecture.md, and form no circle."""

import graphlib
import re

from harness import ROOT

# A folder may include those of earlier rows.
LAYERS = [
    ["lib/sys"],
    ["lib/fxt", "lib/jit"],
    ["lib/trace"],
    ["lib/probe"],
    ["lib/compat", "tool/base"],
    ["tool/unwind", "tool/profile", "tool/dscript"],
    ["tool/process", "tool/views"],
    ["tool/code", "tool/probes", "tool/push", "tool/supervisor"],
    ["tool/runtimes", "tool/capture"],
    ["tool/collect"],
    ["tool/record"],
    ["tool/top", "tool/doctor"],
    ["tool/cli"],
]
ROW = {folder: row for row, folders in enumerate(LAYERS) for folder in folders}

# These know less than their rows allow.
KNOWS_ONLY = {"tool/unwind": {"tool/base"}, "tool/views": {"tool/base", "tool/profile"}}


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
    ]
    assert upward == []


def test_every_folder_has_a_layer():
    folders = {folder_of(file) for file in GRAPH if file.count("/") > 1}
    assert folders - {"include/unspool"} == set(ROW)
