"""What was built against a release must go on working. `./dev abi` stores the baseline."""

import re
import shutil

import pytest
from harness import BUILD, ROOT, run, tool

LIBRARY = BUILD / "lib/libunspool.so"
CHANGED = 4  # a bit of abidiff's exit status


def compare(library):
    """Without --headers-dir, which would hide a change from uint32_t to uint64_t."""
    options = ["--no-default-suppression", "--fail-no-debug-info", "--exported-interfaces-only"]
    baseline = ROOT / "lib/libunspool.abi"
    return run(tool("abidiff"), *options, baseline, library, status=None)


def test_the_abi_is_that_of_the_baseline():
    result = compare(LIBRARY)
    assert result.returncode == 0, f"{result.stdout}{result.stderr}\nIf it only adds: ./dev abi"


@pytest.mark.full
def test_breaks_are_noticed(repository, scratch):
    shutil.copytree(repository, "copy", ignore=shutil.ignore_patterns(".git", "tool", "docs"))

    def edit(path, old, new):
        text = (scratch / "copy" / path).read_text()
        assert old in text
        (scratch / "copy" / path).write_text(text.replace(old, new))

    edit("include/unspool/jit.h", "uint32_t line;", "uint64_t line;")
    edit("include/unspool/fxt.h", "USP_FXT_WAKEUP = 20", "USP_FXT_WAKEUP = 30")
    edit("lib/libunspool.map", "usp_trace_stop;", "")
    settings = ["-DUNSPOOL_BUILD_TOOL=OFF", "-DCMAKE_BUILD_TYPE=Debug"]
    run("cmake", "-S", "copy", "-B", "out", "-GNinja", *settings)
    run("cmake", "--build", "out", "--target", "unspool", timeout=600)

    result = compare("out/lib/libunspool.so")
    assert result.returncode & CHANGED
    for culprit in ("struct usp_jit_line", "USP_FXT_WAKEUP", "usp_trace_stop"):
        assert culprit in result.stdout


def test_the_headers_the_list_and_the_library_have_the_same_symbols():
    headers = "".join(path.read_text() for path in (ROOT / "include/unspool").glob("*.h"))
    declared = set(re.findall(r"^USP_API [^(;]*?(usp_\w+)[(;]", headers, re.M))
    listed = set(re.findall(r"^ +(\w+);", (ROOT / "lib/libunspool.map").read_text(), re.M))
    exported = set(re.findall(r" (\w+)@@", run("nm", "-D", "--defined-only", LIBRARY).stdout))
    assert listed == exported == declared | {"__jit_debug_descriptor", "__jit_debug_register_code"}
