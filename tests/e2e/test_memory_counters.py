"""Counters of resident memory and heaps, against the kernel's and the runtimes' own figures."""

import json
import os
import shutil

import captures
import pytest
import series
from browser import chromium
from captures import WORKLOADS
from harness import ROOT, UNSPOOL, perfetto, perfetto_errors, run, started, tool
from recordings import record, wait_until
from timeline import attached, records

pytestmark = pytest.mark.usefixtures("scratch")

MB = 10**6
# Each line of its input is how many megabytes to hold, or to have held for a moment.
HOLDER = """
import sys
for line in sys.stdin:
    held = b"x" * (abs(int(line)) * 10**6)
    held = held if int(line) > 0 else None
    print(flush=True)
"""


def memory(*options):
    return json.loads(run(UNSPOOL, "report", "--json", *options).stdout)["memory"]


def readings(name, trace="r.fxt"):
    """Those written so far."""
    lines = run(UNSPOOL, "cat", "--json", trace, status=None).stdout.splitlines()
    counters = [json.loads(line) for line in lines if '"unspool"' in line]
    return [each["args"][name] for each in counters if name in each.get("args", {})]


def tell(holder, megabytes):
    print(megabytes, file=holder.stdin, flush=True)
    holder.stdout.readline()


def spike(megabytes):
    return ["dd", "if=/dev/zero", "of=/dev/null", f"bs={megabytes}MB", "count=1"]


def test_a_short_command_has_its_true_peak(user):
    found = user.record("--", *spike(30)).report["memory"]
    assert 30 * MB < found["peak_resident"] < 35 * MB
    assert [row["peak_resident"] for row in found["processes"]] == [found["peak_resident"]]
    assert found["peak_heap"] is None
    assert "\nPeak memory: 3" in run(UNSPOOL, "report").stdout


def test_a_short_childs_peak_is_not_given_to_its_parent():
    found = record("--", "sh", "-c", " ".join(spike(30)) + "; true").report["memory"]
    assert 30 * MB < found["peak_resident"] < 35 * MB
    assert all(row["peak_resident"] < 10 * MB for row in found["processes"] if row["name"] == "sh")


def test_only_a_peak_of_the_recorded_time_counts():
    with started(captures.cpython()[0], "-c", HOLDER) as holder:
        tell(holder, -100)
        tell(holder, 20)
        with attached(holder.pid):
            pass
        assert 20 * MB < memory("r.fxt")["peak_resident"] < 50 * MB
        with attached(holder.pid):
            tell(holder, -130)
    assert 150 * MB < memory("r.fxt")["peak_resident"] < 180 * MB
    assert memory("r.fxt", "--process", "nobody")["peak_resident"] is None


@pytest.mark.full
def test_perfetto_shows_each_change_once():
    with started(captures.cpython()[0], "-c", HOLDER) as holder:
        tell(holder, 20)
        with attached(holder.pid):
            tell(holder, 60)
            wait_until(lambda: 60 * MB < max(readings("resident"), default=0))
    levels = readings("resident")
    assert all(one != other for one, other in zip(levels, levels[1:]))
    query = """select pid, cast(value as int) from counter join process_counter_track t
        on track_id = t.id join process using (upid) where t.name like 'memory:resident%'"""
    assert perfetto("r.fxt", " ".join(query.split())) == [[str(holder.pid), str(n)] for n in levels]


@pytest.mark.full
def test_a_level_holds_into_a_later_range():
    with started(captures.cpython()[0], "-c", HOLDER) as holder:
        tell(holder, 40)
        record("-d", 1.5, "-p", holder.pid)
    assert 40 * MB < memory("--from", 1)["peak_resident"] < 70 * MB
    assert len([each for each in records("unspool.fxt") if each["type"] == "counter"]) < 4
    assert perfetto_errors("unspool.fxt") == []


@pytest.mark.full
def test_each_file_of_a_series_has_its_own_peak():
    with started(captures.cpython()[0], "-c", HOLDER) as holder:
        tell(holder, 20)
        with started(UNSPOOL, "record", "--every", 1, "-p", holder.pid) as recorder:
            wait_until(series.files)
            tell(holder, -100)
            count = len(series.files())
            wait_until(lambda: len(series.files()) > count + 2)
            recorder.terminate()
            recorder.wait()
    peaks = [period.report["memory"]["peak_resident"] for period in series.periods()]
    assert max(peaks) > 120 * MB
    assert 0 < peaks[-1] < 50 * MB


def copied(name):
    return shutil.copy(WORKLOADS / name, ".")


def java(version, collector):
    captures.compile_java(copied("Holds.java"))
    return [captures.jdk_tool("java", version), f"-XX:+Use{collector}GC", "Holds"]


def julia(version):
    program = tool("julia", f"julia-{version}")
    return ["env", f"HOME={os.getcwd()}", program, "--startup-file=no", copied("holds.jl")]


def node(version):
    return [*captures.node(version), "--expose-gc", copied("holds.js")]


def dotnet(version, server):
    return ["env", f"DOTNET_gcServer={server}", *captures.dotnet(version, "holds.cs")]


def go(version):
    return [captures.built_by_go(version, "holds.go", path="./holds")]


HEAPS = [
    *((java, version, gc) for version in (17, 25) for gc in ("Serial", "Parallel", "G1", "Z")),
    *((java, version, gc) for version in (8, 11, 21) for gc in ("Parallel", "G1")),
    *((julia, version) for version in ("1.9", "1.10", "1.12")),
    *((dotnet, version, server) for version in (8, 9, 10) for server in (0, 1)),
    *((go, version) for version in captures.GO),
    *((node, version) for version in ("debian", 18, 20, 22, 25, 26, 24)),
]


@pytest.mark.variants
@pytest.mark.parametrize(
    "way", HEAPS, ids=lambda way: "-".join([way[0].__name__, *map(str, way[1:])])
)
def test_the_heap_is_as_the_runtime_says(way):
    with started(*way[0](*way[1:])) as holder:
        theirs = int(holder.stdout.readline())
        with attached(holder.pid):
            wait_until(lambda: readings("heap"), 10)
        holder.stdin.close()
        holder.wait()
    assert 0.9 * theirs < memory("r.fxt")["peak_heap"] < 1.1 * theirs


@pytest.mark.full
def test_the_page_has_the_peak():
    record("--", *spike(130))
    run(UNSPOOL, "export", "-o", "page.html")
    with chromium() as page:
        page.open("page.html")
        assert (
            page.text("#memory").split()[2:]
            == run(UNSPOOL, "report").stdout.split("Peak memory:")[1].split()[:3]
        )


def test_an_older_recording_has_no_peak():
    old = ROOT / "tests/recordings/0.1.0.fxt"
    assert memory(old) == {"peak_resident": None, "peak_heap": None, "processes": []}
    assert "Peak memory" not in run(UNSPOOL, "report", old).stdout
