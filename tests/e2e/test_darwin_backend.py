"""The Darwin back end, run on Linux against a stand-in for the kernel (tests/programs/darwin/)."""

import re

import pytest
from harness import PROGRAMS, ROOT, perfetto, run, tool

pytestmark = pytest.mark.usefixtures("scratch")

FOLDER = ROOT / "tests/programs/darwin"
CASES = re.findall(r"CASE\((\w+)\),", (FOLDER / "cases.c").read_text())


@pytest.fixture(scope="module")
def arm64_cases(tmp_path_factory):
    listed = (PROGRAMS / "darwin-sources.txt").read_text()
    sources = [FOLDER.parent / name for name in listed.split(";")]
    flags = ["-O1", "-static", "-pthread", "-D_GNU_SOURCE", "-includelibsystem.h"]
    flags += [f"-I{folder}" for folder in (FOLDER / "include", ROOT / "lib", ROOT / "include")]
    program = tmp_path_factory.mktemp("arm64") / "darwin-cases"
    compiler = tool("aarch64-linux-gnu-gcc")
    run(compiler, *flags, *sources, "-Wl,--wrap=openat,--wrap=ioctl", "-o", program)
    return program


@pytest.mark.parametrize("case", CASES)
def test_natively(case):
    run(PROGRAMS / "darwin-cases", case)


@pytest.mark.variants
@pytest.mark.parametrize("case", CASES)
def test_on_arm64(case, arm64_cases):
    run(tool("qemu-aarch64"), arm64_cases, case)


@pytest.mark.full
def test_perfetto_reads_the_spans():
    run(PROGRAMS / "darwin-cases", "tracing")
    spans = dict(perfetto("trace.fxt", "select name, dur from slice"))
    assert spans.keys() == {"in a thread", "asleep"} and int(spans["asleep"]) >= 50_000_000
