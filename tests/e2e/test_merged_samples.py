"""A long wait in a crowd is one sample in the file, and counts as all of its periods."""

import gzip
import json
import os
import sys
from pathlib import Path

import pytest
from harness import UNSPOOL, perfetto, perfetto_errors, run, started
from made_up import sleepy
from recordings import record

pytestmark = pytest.mark.usefixtures("scratch")


def weights_by_thread(text):
    return [sum(profile["weights"]) for profile in json.loads(text)["profiles"]]


def test_every_view_counts_its_periods():
    views = [
        ["report"],
        ["report", "--json", "--by-thread", "--lines", "nap"],
        ["report", "--lines", "nap"],
        ["export", "--format", "folded"],
        ["export", "--format", "svg"],
        ["diff", "--json", "unspool.fxt", "unspool.fxt"],
    ]

    def show(made):
        made.write()
        run(UNSPOOL, "export", "-o", "out.pprof")
        speedscope = run(UNSPOOL, "export", "--format", "speedscope").stdout
        assert weights_by_thread(speedscope) == [7000, 3000]
        outputs = [run(UNSPOOL, *view).stdout for view in views]
        return outputs, gzip.decompress(Path("out.pprof").read_bytes())

    assert show(sleepy()) == show(sleepy(is_merged=False))


def test_firefox_is_given_weights():
    threads = json.loads(run(UNSPOOL, "export", sleepy().write(), "--format", "firefox").stdout)
    samples = [thread["samples"] for thread in threads["threads"]]
    assert [(sum(each["weight"]), each["weightType"]) for each in samples] == [
        (7000, "samples"),
        (3000, "samples"),
    ]


def test_a_range_of_time_has_its_part():
    result = run(UNSPOOL, "report", sleepy().write(), "--json", "--from", 2, "--to", 2.5)
    assert json.loads(result.stdout)["samples"] == pytest.approx(500, abs=5)


CROWD = """
import threading
never = threading.Event()
for _ in range(150):
    threading.Thread(target=never.wait).start()
print(flush=True)
"""


@pytest.mark.full
def test_perfetto_is_told_what_each_stands_for():
    with started(sys.executable, "-c", CROWD) as crowd:
        crowd.stdout.readline()
        recording = record("--wall", "-d", 2, "-p", crowd.pid)
    assert os.path.getsize("unspool.fxt") < 2 * recording.samples
    query = """select (select count(*) from perf_sample where callsite_id is not null),
               sum(cast(name as int) - 1) from slice where category = 'merged'"""
    [[samples, repeats]] = perfetto("unspool.fxt", query)
    assert int(repeats) > 0 and int(samples) + int(repeats) == recording.samples
    assert perfetto_errors("unspool.fxt") == []
