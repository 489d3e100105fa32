"""The report's spans and instants, against Perfetto's reading of the same files."""

import gzip
import json
from pathlib import Path

import pytest
from harness import ROOT, UNSPOOL, perfetto, run
from made_up import MS, START, MadeUp, shop
from timeline import GAP, losses, records, traced

FOREIGN = ROOT.parent / "shared/data/fxt"


def report(*arguments):
    return json.loads(run(UNSPOOL, "report", "--json", *arguments).stdout)


def by_name(rows):
    return {row["name"]: row for row in rows}


def assert_agrees_with_perfetto(trace, ours):
    theirs = perfetto(
        trace,
        """select '>' || coalesce(name, ''), count(*), sum(max(dur, 0)), max(max(dur, 0))
           from slice group by 1""",
    )
    rows = ours["spans"] + ours["instants"]
    assert sorted(theirs) == sorted(
        [f">{r['name']}", str(r["count"]), str(r.get("total_ns", 0)), str(r.get("max_ns", 0))]
        for r in rows
    )


@pytest.mark.full
def test_spans_and_gaps_are_counted_as_perfetto_counts_them(scratch):
    traced("buffer=256", "start=t.fxt", "everything", "nested=100000", "stop")
    ours = report("t.fxt")
    assert_agrees_with_perfetto("t.fxt", ours)
    assert GAP in by_name(ours["spans"])
    assert ours["lost"] == losses(records("t.fxt"))


def test_self_time_leaves_out_the_spans_directly_inside(scratch):
    traced("start=t.fxt", "nested=100", "stop")
    outer, middle, inner = map(by_name(report("t.fxt")["spans"]).get, ["outer", "middle", "inner"])
    assert outer["self_ns"] == outer["total_ns"] - middle["total_ns"]
    assert middle["self_ns"] == middle["total_ns"] - inner["total_ns"]
    assert inner["self_ns"] == inner["total_ns"]


def test_a_span_that_lost_its_end_is_in_no_percentile(scratch):
    traced("start=t.fxt", "jump", "stop")
    catcher, left = map(by_name(report("t.fxt")["spans"]).get, ["catcher", "left"])
    assert catcher["median_ns"] == catcher["total_ns"] > 0
    assert (left["end_lost"], left["median_ns"], left["p99_ns"]) == (2, 0, 0)


def test_percentiles_of_events_that_are_out_of_order(scratch):
    made = MadeUp()
    for length in range(200, 0, -1):
        made.event(3, "", START + length * MS + length)
        made.event(2, "step", START + length * MS)
    made.event(3, "", START)
    made.event(2, "step", START + 300 * MS)
    (row,) = report(made.write())["spans"]
    assert (row["count"], row["unfinished"], row["total_ns"]) == (201, 1, 20100)
    assert (row["median_ns"], row["p99_ns"], row["max_ns"]) == (100, 198, 200)


def test_each_threads_share_counts_nested_spans_once(scratch):
    made = shop()
    made.span("gc", START + 500 * MS, START + 550 * MS, tid=2)
    made.span("gc", START + 300 * MS, START + 400 * MS)
    rows = report(made.write(), "--by-thread")["spans"]
    assert [(r["tid"], r["count"]) for r in rows if r["name"] == "gc"] == [(1, 1), (2, 2)]
    lines = run(UNSPOOL, "report", "--by-thread").stdout.splitlines()
    assert [line.split()[-2] for line in lines if line.endswith(" gc")] == ["10.0%", "14.9%"]


@pytest.mark.skipif(not FOREIGN.exists(), reason="needs traces from another writer")
def test_another_writers_file_gzipped(scratch):
    trace = FOREIGN / "eio-both-posix.fxt"
    Path("t.gz").write_bytes(gzip.compress(trace.read_bytes()))
    ours = report("t.gz")
    assert_agrees_with_perfetto(trace, ours)
    assert by_name(ours["spans"])["cc"]["unfinished"] == 1
