"""Threads go by their runtime's names, which the kernel has only in part or not at all."""

import json
from pathlib import Path

import pytest
from captures import CPYTHONS, compile_java, jdk_tool
from harness import ROOT, UNSPOOL, run, started, tool
from recordings import as_user, wait_until
from timeline import records

pytestmark = pytest.mark.usefixtures("scratch")

THREADS = 6


def shown_names():
    result = run(UNSPOOL, "report", "--json", status=None)
    threads = json.loads(result.stdout)["threads"] if result.returncode == 0 else []
    return {thread["tid"]: thread["name"] for thread in threads}


def assert_named(user, *command):
    """Records until every thread has its name. None has had another, but for the kernel's."""
    with started(*user.prefix, *command, encoding="utf-8") as program:
        lines = (program.stdout.readline().rstrip("\n").split(" ", 1) for _ in range(THREADS))
        names = {int(tid): name for tid, name in lines}
        cut = {tid: Path(f"/proc/{tid}/comm").read_text()[:-1] for tid in names}
        with started(*user.unspool, "record", "-p", program.pid) as recorder:
            wait_until(lambda: names.items() <= shown_names().items())
            recorder.terminate()
            recorder.wait()
        program.terminate()  # so that it removes its own files
        program.wait()
    given = [each for each in records("unspool.fxt") if each.get("kind") == "thread"]
    assert {each["id"]: each["name"] for each in given}.items() >= names.items()
    for each in given:
        assert each["id"] not in names or each["name"] in (names[each["id"]], cut[each["id"]])


@pytest.mark.variants
@pytest.mark.parametrize(
    "version, option",
    [
        (8, "-XX:+UseParallelGC"),
        *((version, "-XX:+UseG1GC") for version in (11, 22, 23)),
        *((version, "-XX:+UseZGC") for version in (17, 21, 25)),
        (25, "-XX:+UseShenandoahGC"),
        (17, "-XX:-UseCompressedClassPointers"),
        (25, "-XX:+UseCompactObjectHeaders"),
        (25, "-XX:-UseCompressedOops"),
        (25, "-XX:+UseG1GC"),
        (17, "-XX:+UseG1GC"),
    ],
)
def test_java(user, version, option):
    compile_java(ROOT / "tests/workloads/Named.java")
    assert_named(user, jdk_tool("java", version), option, "-Xmx64m", "Named")


@pytest.mark.variants
@pytest.mark.parametrize("version", CPYTHONS)
def test_python(user, version):
    program = "/usr/bin/python3" if version == "3.11" else tool("python", f"python-{version}")
    assert_named(user, program, *as_user(ROOT / "tests/workloads/named.py"))
