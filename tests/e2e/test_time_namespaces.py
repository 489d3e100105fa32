"""A recording has the kernel's clock, whichever time namespaces the two sides are in."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from bpf_tools import bpf  # noqa: F401
from harness import PROGRAMS, UNSPOOL, need_root, perfetto, run, started, tool
from probe_tools import HOST
from recordings import Recording, is_whole, record, wait_until
from test_jit_logs import named_rightly
from timeline import TRACED, attached, conversing, events_in, spans_in

SECOND = 10**9
# The leads of the recorder's clock and of the program's, in seconds. None inherits.
PLACES = {"program": (None, 5000), "recorder": (7000, 0), "both": (7000, None), "apart": (-5, 30)}
EACH_PLACE = pytest.mark.parametrize("ours, theirs", PLACES.values(), ids=PLACES)
# Without this folder, the library reads the clock and not the processor's counter.
HIDE_COUNTER = 'mount -t tmpfs none /sys/devices/system/clocksource && exec "$@"'
WITHOUT_COUNTER = ["unshare", "--mount", "sh", "-c", HIDE_COUNTER, "-"]


@pytest.fixture(autouse=True)
def namespaces(scratch):
    need_root()
    if run(tool("unshare"), "--time", "true", status=None).returncode:
        pytest.skip("needs time namespaces")
    if Path("/proc/self/timens_offsets").read_text().split()[1:3] != ["0", "0"]:
        pytest.skip("needs to start from the kernel's clock")


def shifted(lead):
    options = [f"--monotonic={lead}", f"--boottime={2 * (lead or 0)}"]
    return [] if lead is None else ["unshare", "--time", "--fork", "--kill-child", *options]


def assert_clock_spans(lead, count, trace="unspool.fxt"):
    """Each holds what the program's own clock read inside it."""
    spans = spans_in(events_in(trace))
    assert len(spans) == count
    for span in spans:
        inside = span["end"]["args"]["inside"] - lead * SECOND
        assert span["time_ns"] - 2000 < inside < span["end"]["time_ns"] + 2000


@pytest.mark.variants
@EACH_PLACE
@pytest.mark.parametrize("prefix", [[], WITHOUT_COUNTER], ids=["counter", "clock"])
def test_spans(ours, theirs, prefix):
    record("--", *prefix, *shifted(theirs), TRACED, "clock=5", prefix=shifted(ours))
    assert_clock_spans(ours if theirs is None else theirs, 5)


def test_spans_of_a_program_that_has_gone_before_the_recorder_looks():
    command = [*WITHOUT_COUNTER, *shifted(5000), TRACED, "clock=5"]
    script = 'echo ready; read line; "$@" >/dev/null; echo done'
    words = [UNSPOOL, "record", "--engine", "perf", "--", "sh", "-c", script, "-", *command]
    with started(*words, stderr=subprocess.DEVNULL) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    assert_clock_spans(5000, 5)


def test_spans_of_an_attached_program():
    with conversing(*WITHOUT_COUNTER, *shifted(5000), TRACED) as ask:
        outer = ask.process.pid
        with attached(Path(f"/proc/{outer}/task/{outer}/children").read_text().strip()):
            ask("clock=5")
    assert_clock_spans(5000, 5, "r.fxt")


@pytest.mark.variants
@EACH_PLACE
def test_probes(ours, theirs):
    lines = "provider shop 0\nprobe sold int\nload\nfire sold 1\n"
    command = [*WITHOUT_COUNTER, *shifted(theirs), HOST]
    began = time.monotonic_ns()
    record("--probe", "shop", "--", *command, prefix=shifted(ours), input=lines)
    (hit,) = events_in("unspool.fxt")
    assert began < hit["time_ns"] < time.monotonic_ns()


@pytest.mark.parametrize("ours", [7000, -5])
def test_static_probes(ours, bpf):  # noqa: F811
    began = time.monotonic_ns()
    record("--probe", "host:numbers", PROGRAMS / "sdt_host", "arguments", prefix=shifted(ours))
    (hit,) = events_in("unspool.fxt")
    assert began < hit["time_ns"] < time.monotonic_ns()


@pytest.mark.variants
@pytest.mark.parametrize("ours", [7000, -5])
@pytest.mark.parametrize("engine", ["auto", "perf", "pause"])
def test_samples_and_dates(engine, ours):
    began, date = time.monotonic_ns(), time.time()
    command = [PROGRAMS / "known_stacks", "alternate", 0.3]
    recording = record("--engine", engine, "--", *command, prefix=shifted(ours))
    ended = time.monotonic_ns()
    recording.assert_whole(0.95, at_least=50)
    assert recording.report["duration_ns"] < ended - began
    started_at = float(run("date", "-d", recording.report["started"], "+%s.%N").stdout)
    assert date - 0.01 < started_at < time.time()
    ((first, last),) = perfetto("unspool.fxt", "select min(ts), max(ts) from perf_sample")
    assert began < int(first) < int(last) < ended


@pytest.mark.variants
@EACH_PLACE
@pytest.mark.parametrize("kind", ["jitdump", "jitdump-cycles"])
def test_times_in_a_jitdump_tell_functions_apart(kind, ours, theirs):
    command = [*shifted(theirs), PROGRAMS / "logging_jit", kind, "jit-%d.dump", 0.3]
    recording = record("--engine", "perf", "--", *command, prefix=shifted(ours))
    assert named_rightly(recording) > 0.9


@pytest.mark.variants
@EACH_PLACE
def test_announced_code(ours, theirs):
    command = [*shifted(theirs), PROGRAMS / "crowded_jit", "library", 6000, 0.3]
    recording = record("--engine", "perf", "--", *command, prefix=shifted(ours))
    chains = [("jit_a", "leaf_a"), ("jit_b", "leaf_b")]
    named = recording.count(lambda stack: is_whole(stack) and stack[-2:] in chains)
    assert named > 0.95 * (recording.total("leaf_a") + recording.total("leaf_b")) > 20


@pytest.mark.variants
@EACH_PLACE
@pytest.mark.parametrize("age, is_used", [(0, True), (3, False)])
def test_a_map_counts_only_if_it_is_newer_than_its_process(ours, theirs, age, is_used):
    command = [*shifted(ours if theirs is None else theirs), PROGRAMS / "logging_jit"]
    began = time.time()
    with started(*command, "map", "perf-%d.map", 60):
        path = wait_until(lambda: next(Path().glob("perf-*.map"), None))
        wait_until(lambda: "second one" in path.read_text())
        pid = int(path.stem.removeprefix("perf-"))
        # From now on the program writes to a file that nobody can find.
        text = path.read_text()
        path.rename("gone")
        own = Path(f"/tmp/perf-{pid}.map")
        own.write_text(text)
        try:
            if age:
                os.utime(own, (began - age, began - age))
            record("--engine", "pause", "-d", 0.3, "-p", pid, prefix=shifted(ours))
        finally:
            own.unlink()
    assert (Recording().total("first one") + Recording().total("second one") > 0) == is_used
