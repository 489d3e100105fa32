"""The report's spans and instants, against Perfetto's reading of the same files."""

import gzip
import json
from pathlib import Path

import pytest
from harness import ROOT, UNSPOOL, perfetto, run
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


@pytest.mark.skipif(not FOREIGN.exists(), reason="needs traces from another writer")
def test_another_writers_file_gzipped(scratch):
    trace = FOREIGN / "eio-both-posix.fxt"
    Path("t.gz").write_bytes(gzip.compress(trace.read_bytes()))
    ours = report("t.gz")
    assert_agrees_with_perfetto(trace, ours)
    assert by_name(ours["spans"])["cc"]["unfinished"] == 1
