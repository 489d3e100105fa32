"""When threads ran, as Perfetto shows it."""

import os
import time

import pytest
from harness import AS_USER, NAMED, PROGRAMS, UNSPOOL, run, started
from timeline import ask_perfetto, attached, records, report

SWITCHER = PROGRAMS / "switcher"

pytestmark = pytest.mark.usefixtures("scratch")

# The time that a thread spent in each state during the spans of each name.
STATES_IN_SPANS = """
    select slice.name || ' ' || state || ' ' ||
           sum(min(slice.ts + slice.dur, s.ts + s.dur) - max(slice.ts, s.ts))
    from slice join thread_track on track_id = thread_track.id join thread_state s using (utid)
    where s.dur > 0 and s.ts < slice.ts + slice.dur and slice.ts < s.ts + s.dur
    group by slice.name, state"""
OVERLAPS = """
    select ts from (select ts, dur, lead(ts) over (partition by cpu order by ts) as next from sched)
    where dur < 0 or ts + dur > next"""


def launch(*words, prefix=()):
    return run(*prefix, UNSPOOL, "record", "-o", "r.fxt", *words).stderr


def switches():
    return [record for record in records("r.fxt") if record["type"] == "context_switch"]


def milliseconds(rows):
    return {key: int(value) / 1e6 for key, value in (row.rsplit(" ", 1) for row in rows)}


@pytest.mark.variants
@pytest.mark.parametrize("engine", ["perf", "pause"])
def test_states_agree_with_what_an_ordinary_users_program_did(engine):
    nicer = ["nice", "-n", 1, *AS_USER]
    launch("--engine", engine, "--scheduling", "--", SWITCHER, "naps", 10, prefix=nicer)
    answers = ask_perfetto(
        "r.fxt",
        states=STATES_IN_SPANS,
        overlaps=OVERLAPS,
        threads="select name from thread where tid > 0",
        priorities="select distinct priority from sched",
    )
    spent = milliseconds(answers["states"])
    assert spent["busy Running"] >= 180 and spent["nap S"] >= 180
    assert spent["nap Running"] < spent["nap S"] / 4
    assert engine == "pause" or "busy S" not in spent
    assert answers["overlaps"] == [] and answers["threads"] == ["switcher"]
    assert answers["priorities"] == [str(min(121 + os.nice(0), 139))]


def test_threads_of_a_child_that_wait_for_the_cpu_and_die():
    launch("--scheduling", "--", "sh", "-c", f"'{SWITCHER}' rivals 100; true")
    ours = "from thread_state join thread using (utid) where name = 'switcher'"
    answers = ask_perfetto(
        "r.fxt",
        states=f"select state || ' ' || sum(dur) {ours} group by state",
        dead=f"select tid {ours} and state = 'X'",
        overlaps=OVERLAPS,
    )
    spent = milliseconds(answers["states"])
    assert spent["Running"] >= 195 and spent["R"] >= 100
    assert len(answers["dead"]) == 2 and answers["overlaps"] == []


def test_it_comes_with_spans_or_wall_and_not_with_a_plain_profile():
    for words, expected in (
        ([SWITCHER, "naps", 5], True),
        (["--no-scheduling", SWITCHER, "naps", 1], False),
        (["--wall", "sleep", 0.1], True),
        ([SWITCHER, "rivals", 500], False),
    ):
        launch(*words)
        assert bool(switches()) == expected, words
    assert os.path.getsize("r.fxt") <= 64 * report("r.fxt")["samples"]


def test_spans_are_recorded_where_perf_events_are_refused():
    said = launch("--", SWITCHER, "naps", 2, prefix=[PROGRAMS / "deny", "perf_event_open"])
    assert "scheduling is missing: perf events are refused" in said
    assert [span["count"] for span in report("r.fxt")["spans"]] == [2, 2]


def test_attaching_to_threads_that_are_already_running():
    with started(SWITCHER, "rivals", 30000) as program, attached(program.pid, "--scheduling"):
        time.sleep(0.3)
        threads = [int(tid) for tid in os.listdir(f"/proc/{program.pid}/task")]
    assert {switch["next_tid"] for switch in switches()} == {0, *threads}


def test_a_storm_of_switches_is_bounded():
    began = time.monotonic()
    launch("--scheduling", "-F", 1, "--", SWITCHER, "rally", 100000)
    turns_allowed = 100000 + 20000 * (time.monotonic() - began)
    assert os.path.getsize("r.fxt") < 88 * turns_allowed + 100000


def test_what_a_stalled_recorder_missed_is_counted_and_not_drawn():
    said = launch("--scheduling", "--engine", "perf", "--", SWITCHER, "jam", 20000, prefix=NAMED)
    reason = "milliseconds of scheduling (too many switches)"
    assert f"{report('r.fxt')['lost'][reason]} lost: {reason}" in said
    answers = ask_perfetto(
        "r.fxt",
        states=STATES_IN_SPANS,
        overlaps=OVERLAPS,
        in_gap="select distinct state from slice join thread_state s"
        " on s.ts < slice.ts + slice.dur and (s.dur < 0 or s.ts + s.dur > slice.ts)"
        " where slice.name = '[scheduling lost]'",
    )
    assert answers["overlaps"] == [] and answers["in_gap"] == ["T"]
    assert milliseconds(answers["states"])["nap S"] > 0
