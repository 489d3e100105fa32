"""The FXT writer against Perfetto, and `unspool cat` on good, foreign and bad files."""

import gzip
import struct
import subprocess
from collections import Counter

import pytest
from harness import PROGRAMS, ROOT, UNSPOOL, run
from timeline import ask_perfetto, records


def example(folder, name):
    path = folder / f"{name}.fxt"
    path.write_bytes(subprocess.check_output([PROGRAMS / "fxt_examples", name]))
    return path


@pytest.fixture
def kinds(scratch):
    return example(scratch, "kinds")


def test_perfetto_agrees_on_every_kind_of_record(kinds):
    answers = ask_perfetto(
        kinds,
        slices="select printf('%s %d+%d @%d', name, ts, dur, depth) from slice order by ts, depth",
        args="select key || '=' || display_value from slice join args using (arg_set_id)",
        counters="select printf('%s %d %d', name, ts, value) from counter"
        " join counter_track on track_id = counter_track.id",
        flows="select a.name || '>' || b.name from flow"
        " join slice a on slice_out = a.id join slice b on slice_in = b.id",
        threads="select printf('%s/%s', process.name, thread.name) from thread"
        " join process using (upid) where tid > 10",
        states="select printf('%d %d %s', tid, ts, state) from thread_state"
        " join thread using (utid) order by tid, ts",
        running="select printf('%d %d+%d cpu%d', tid, ts, dur, cpu) from sched"
        " join thread using (utid) where dur > 0",
    )
    assert answers.pop("args") == (
        "null=null int32=-32 uint32=4000000000 int64=-5000000000 uint64=6000000000 double=0.25"
        " string=tea pointer=0xbeef koid=12 bool=true".split()
    )
    assert answers == {
        "slices": [
            "outer 1000+10000 @0",
            "same tick 1000+2000 @1",
            "instant 5000+0 @1",
            "async 6000+4000 @0",
            "complete 7000+2000 @0",
            "midway 8000+0 @1",
        ],
        "counters": ["queue:depth:2 5000 3"],
        "flows": ["same tick>outer", "outer>complete"],
        "threads": ["shop/fiber a", "shop/fiber b"],
        "states": ["11 1000 Running", "11 7000 R", "12 1000 S", "12 6000 W", "12 7000 Running"],
        "running": ["11 1000+6000 cpu1"],
    }


def test_perfetto_follows_tables_that_overflow_and_a_name_of_a_megabyte(scratch):
    assert ask_perfetto(
        example(scratch, "limits"),
        right="select printf('%d %d %d', count(*), count(distinct slice.name), count(distinct tid))"
        " from slice join thread_track on track_id = thread_track.id join thread using (utid)"
        " where slice.name = printf('%d on %d', ts % 40000, tid)",
        long="select length(name) || substr(name, -2) from slice where ts = 80000",
    ) == {"right": ["80000 40000 300"], "long": ["31998x…"]}


def test_json_has_every_kind_in_nanoseconds(kinds):
    by_type = {record.pop("type"): record for record in records(kinds)}
    assert len(by_type) == 21
    on_12 = {"pid": 10, "tid": 12, "category": ""}
    assert by_type["complete"] == {
        "time_ns": 7000,
        "duration_ns": 2000,
        "name": "complete",
        **on_12,
    }
    assert by_type["async_end"] == {"time_ns": 10000, "name": "async", "id": 6, **on_12}
    assert by_type["context_switch"] == {
        "time_ns": 7000,
        "cpu": 1,
        "tid": 11,
        "state": "running",
        "next_tid": 12,
    }
    assert by_type["blob"] == {"name": "blob", "kind": "raw", "size": 5}
    assert by_type["log"]["message"] == "a\033[2J\n\ufffd"
    assert by_type["userspace_object"]["args"] == {
        "x": "AAEC",
        "x#2": str(2**64 - 1),
        "x#3": "inf",
    }


def test_text_is_one_harmless_line_for_each_record(kinds):
    text = run(UNSPOOL, "cat", kinds).stdout
    assert text.count("\n") == len(records(kinds)) and "\033" not in text
    assert '0.000005000 10/11 counter "queue" id=2 depth=3' in " ".join(text.split())


def test_gzip_and_standard_input(kinds, scratch):
    packed = scratch / "packed"
    packed.write_bytes(gzip.compress(kinds.read_bytes()))
    assert records(packed) == records(kinds)
    with packed.open() as stdin:
        assert run(UNSPOOL, "cat", "-", stdin=stdin).stdout == run(UNSPOOL, "cat", kinds).stdout


@pytest.mark.parametrize(
    "name, slices", [("eio-both-posix", 26), ("eio-net-posix", 44), ("eio-switch-mock", 31)]
)
def test_files_of_another_writer(name, slices):
    path = ROOT.parent / "shared/data/fxt" / f"{name}.fxt"
    if not path.exists():
        pytest.skip("eio-trace's files are not beside the checkout")
    types = Counter(record["type"] for record in records(path))
    assert types["begin"] + types["instant"] == slices


def test_unknown_records_are_skipped(kinds):
    good, whole = records(kinds), kinds.read_bytes()
    unassigned = struct.pack("<QQ", 12 | 2 << 4, 0)
    large = struct.pack("<Q", 15 | 100_000 << 4) + bytes(8 * 99_999)
    kinds.write_bytes(whole[:8] + unassigned + large + whole[8:])
    assert records(kinds) == good


@pytest.mark.parametrize(
    "spoil, status, message",
    [
        (lambda data: data + bytes(8), 1, "damaged at offset {size} (a record has no size)"),
        (lambda data: data + struct.pack("<QQ", 4 | 2 << 4 | 200 << 24, 0), 1, "offset {size} (a"),
        (lambda data: data + data[:5], 0, "cut short at offset {size}"),
        (lambda data: gzip.compress(data)[:-4], 0, "cut short at offset {size}"),
    ],
)
def test_a_fault_is_reported_and_what_came_before_is_kept(kinds, spoil, status, message):
    good, data = run(UNSPOOL, "cat", kinds).stdout, kinds.read_bytes()
    kinds.write_bytes(spoil(data))
    result = run(UNSPOOL, "cat", kinds, status=status)
    assert result.stdout == good
    assert result.stderr.count("\n") == 1 and message.format(size=len(data)) in result.stderr


def test_corrupt_compression_is_named(kinds):
    good = run(UNSPOOL, "cat", kinds).stdout
    kinds.write_bytes(gzip.compress(kinds.read_bytes() * 100)[:-8] + bytes(8))
    result = run(UNSPOOL, "cat", kinds, status=1)
    assert result.stdout.startswith(good * 50) and "compressed data is corrupt" in result.stderr


@pytest.mark.parametrize(
    "path, message",
    [
        ("absent", "No such file"),
        (".", "Is a directory"),
        ("/dev/null", "not an FXT file (it is empty)"),
        (UNSPOOL, "not an FXT file"),
    ],
)
def test_what_is_not_a_trace_gets_one_line(scratch, path, message):
    result = run(UNSPOOL, "cat", path, status=1)
    assert result.stdout == "" and result.stderr.count("\n") == 1 and message in result.stderr
