"""Spans under `unspool record`."""

import contextlib
import os
import re
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import AS_USER, BUILD, PROGRAMS, UNSPOOL, need_root, run, tool
from probe_tools import until
from series import files
from timeline import (
    TRACED,
    ask_perfetto,
    attached,
    conversing,
    environment,
    events_in,
    finished,
    losses,
    records,
    report,
    spans_in,
    traced,
)

STATIC = PROGRAMS / "traced-static"

pytestmark = pytest.mark.usefixtures("scratch")


def launch(*command, prefix=(), status=0, **variables):
    """What the command printed."""
    recorder = [*prefix, UNSPOOL, "record", "-o", "r.fxt", "--"]
    return run(*recorder, *command, status=status, env=environment(**variables)).stdout.split()


def await_event(name):
    until(lambda: f'"{name}"' in run(UNSPOOL, "cat", "r.fxt", status=None).stdout)


def spans_by_process(trace):
    return Counter((span["pid"], span["name"]) for span in spans_in(records(trace)))


@pytest.mark.parametrize("program", [TRACED, STATIC])
def test_a_short_lived_program_of_an_ordinary_user(program):
    assert launch(program, "spans=3", prefix=AS_USER) == ["0"]
    assert finished("r.fxt") == {"work": 3} and os.listdir() == ["r.fxt"]


def test_root_records_a_program_that_drops_its_privileges():
    need_root()
    launch(*AS_USER, TRACED, "spans=3")
    assert finished("r.fxt") == {"work": 3}


@pytest.mark.full
def test_spans_survive_sigkill():
    launch(TRACED, "spans=1000", "begin=last", "kill", status=137)
    assert ask_perfetto(
        "r.fxt",
        slices="select name || ' ' || (dur >= 0) || ' ' || count(*) from slice group by name",
    ) == {"slices": ["last 0 1", "work 1 1000"]}


def test_children_across_fork_and_exec():
    said = launch(TRACED, "spans=1", "fork=2", "exec=spans=4")
    counts = spans_by_process("r.fxt")
    child = int(said[1])
    (parent,) = {pid for pid, _ in counts} - {child}
    assert counts == {(parent, "work"): 5, (parent, "forking"): 1, (child, "work"): 2}


def test_many_children_at_once():
    script = f"for i in $(seq 60); do '{STATIC}' spans=2 & done; wait"
    launch("sh", "-c", script)
    assert list(spans_by_process("r.fxt").values()) == [2] * 60


def buffers_kb(recorder):
    """The pages of each trace buffer, whichever side has touched them."""
    sizes = []
    for path in Path(f"/proc/{recorder.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "unspool-trace" in os.readlink(path):
                sizes.append(path.stat().st_blocks // 2)
    return sorted(sizes)


def test_the_command_has_its_whole_buffer_and_a_child_what_it_uses():
    with conversing(UNSPOOL, "record", "-o", "r.fxt", "--", TRACED) as ask:
        recorder = ask.process
        ask("faults=1")
        assert ask("faults=50000") < 10  # 390 pages
        ask("child")
        ask("begin=first")
        await_event("first")
        assert buffers_kb(recorder)[0] <= 32 and buffers_kb(recorder)[1:] == [32 << 10]

        for _ in range(40):  # 640 KB in all, but little of it at a time
            ask("spans=500")
            time.sleep(0.02)
        assert buffers_kb(recorder)[0] < 400
        with stalled(recorder):
            ask("spans=100000")
        assert 3125 < buffers_kb(recorder)[0] < 2 * 3125
        recorder.stdin.close()
        assert recorder.wait(60) == 0
    assert finished("r.fxt") == {"work": 1 + 50000 + 40 * 500 + 100000}


@pytest.mark.full
def test_a_program_that_has_been_idle_is_heard():
    with conversing(UNSPOOL, "record", "-o", "r.fxt", "--", TRACED) as ask:
        for name in "early", "late":
            ask(f"begin={name}")
            await_event(name)
            time.sleep(1.5)


def test_a_program_that_also_traces_itself_fills_both_files():
    launch(TRACED, "spans=1", "start=own.fxt", "begin=both", "spans=2", "end", "stop", "spans=4")
    assert finished("own.fxt") == {"work": 2, "both": 1}
    assert finished("r.fxt") == {"work": 7, "both": 1}


def test_the_command_itself_never_traces():
    launch(TRACED, "spans=1", UNSPOOL_TRACE="own-%p.fxt")
    run(UNSPOOL, "report", "r.fxt", env=environment(UNSPOOL_TRACE="report.fxt"))
    (own,) = set(os.listdir()) - {"r.fxt"}
    assert finished(own) == finished("r.fxt") == {"work": 1}


@pytest.mark.parametrize("engine", ["perf", "pause"])
def test_a_child_that_has_cleared_its_environment(engine):
    command = ["sh", "-c", f"env -i '{TRACED}'; true"]
    with conversing(UNSPOOL, "record", "-o", "r.fxt", "--engine", engine, "--", *command) as ask:
        until(lambda: ask("enabled"))
        ask("spans=2")
        ask.process.communicate(timeout=60)
    assert finished("r.fxt") == {"work": 2}


def test_a_name_that_the_program_chose_outlasts_the_systems():
    script = f"""if True:
        import ctypes, time
        library = ctypes.CDLL("{BUILD}/lib/libunspool.so")
        library.usp_trace_name_thread(b"chosen")
        library.usp_trace_counter(None, b"level", ctypes.c_double(1))
        time.sleep(0.2)
        open("/proc/self/comm", "w").write("renamed")"""
    launch(sys.executable, "-c", script)
    names = "select process.name || '/' || thread.name from thread join process using (upid)"
    assert ask_perfetto("r.fxt", names=f"{names} where tid > 0") == {"names": ["renamed/chosen"]}


def test_a_program_whose_main_thread_has_exited():
    with conversing(TRACED) as ask:
        ask("background=1")
        print("exit-thread", file=ask.process.stdin, flush=True)
        until(lambda: ") Z " in Path(f"/proc/{ask.process.pid}/stat").read_text())
        with attached(ask.process.pid):
            await_event("background")


def test_a_variable_left_by_a_recorder_that_has_gone_does_nothing():
    assert traced("enabled", UNSPOOL_RECORDER="1234:5678") == [0]


@pytest.mark.parametrize("program", [TRACED, STATIC])
def test_attaching_leaves_no_trace_and_can_be_repeated(program):
    with conversing(*AS_USER, program) as ask:
        process = Path(f"/proc/{ask.process.pid}")
        descriptors = os.listdir(process / "fd")
        for count in 2, 3:
            ask("spans=10")
            with attached(process.name, prefix=AS_USER) as recorder:
                ask(f"spans={count}")
                assert os.listdir(process / "task") == [process.name]
                assert os.listdir(process / "fd") == descriptors
            assert "missing" not in recorder.said and finished("r.fxt") == {"work": count}
            assert ask("enabled") == 0 and "unspool-trace" not in (process / "maps").read_text()


def test_attaching_to_two_programs():
    with conversing(TRACED) as one, conversing(TRACED) as other:
        with attached(f"{one.process.pid},{other.process.pid}", "--scheduling"):
            until(lambda: other("enabled"))
            one("spans=1"), other("spans=2")
    pids = one.process.pid, other.process.pid
    assert spans_by_process("r.fxt") == {(pids[0], "work"): 1, (pids[1], "work"): 2}
    assert set(pids) <= {record.get("next_tid") for record in records("r.fxt")}


def test_an_invitation_that_was_never_answered_is_withdrawn():
    with conversing(TRACED) as ask:
        with attached(ask.process.pid):
            pass
        assert ask("enabled") == 0


def test_children_of_an_attached_program():
    with conversing(TRACED) as ask, attached(ask.process.pid):
        child = ask("fork=2")
    assert spans_by_process("r.fxt") == {(ask.process.pid, "forking"): 1, (child, "work"): 2}


@pytest.mark.parametrize("engine", ["perf", "pause"])
def test_a_library_that_is_loaded_after_attaching(engine):
    shutil.copy(BUILD / "lib/libunspool.so", "renamed.so")
    run("strip", "renamed.so")
    script = """if True:
        import ctypes, sys
        library = None
        for line in sys.stdin:
            if line == "load\\n":
                library = ctypes.CDLL("./renamed.so")
            elif line == "emit\\n":
                library.usp_trace_counter(None, b"late", ctypes.c_double(1))
            print(library.usp_trace_enabled(None) & 1 if library else 0, flush=True)"""
    with conversing(sys.executable, "-c", script) as ask:
        with attached(ask.process.pid, "--engine", engine):
            ask("load"), until(lambda: ask("enabled")), ask("emit")
    assert [event["name"] for event in events_in("r.fxt")] == ["late"]


def test_a_program_in_other_pid_and_network_namespaces():
    need_root()
    with conversing("unshare", "--pid", "--net", "--kill-child", TRACED) as ask:
        outer = ask.process.pid
        pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
        with attached(pid):
            ask("spans=1"), ask("background=1"), await_event("background")
            threads = {(pid, int(tid)) for tid in os.listdir(f"/proc/{pid}/task")}
    assert {(event["pid"], event["tid"]) for event in events_in("r.fxt")} == threads


@contextlib.contextmanager
def stalled(recorder):
    recorder.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
    yield
    recorder.send_signal(signal.SIGCONT)


def test_a_stalled_recorder_loses_only_what_it_counts():
    with conversing(TRACED) as ask, attached(ask.process.pid) as recorder:
        with stalled(recorder):
            ask("buffer=256"), ask("begin=all"), ask("spans=50000"), ask("end")
        await_event("work")
        ask("begin=after"), ask("end")
    events = records("r.fxt")
    spans, lost = spans_in(events), losses(events)["trace buffer full"]
    assert f"{lost} lost: trace buffer full" in recorder.said and "BUFFER_MB" in recorder.said
    assert report("r.fxt")["lost"]["trace buffer full"] == lost
    assert spans[0]["end"]["args"] == {"end lost": True}
    assert (spans[-1]["name"], spans[-1]["parent"]) == ("after", None)
    assert sum("args" not in span["end"] for span in spans[1:-1]) + lost == 50000 + 1


@pytest.mark.full
def test_a_program_gives_up_on_a_silent_recorder_and_can_be_won_back():
    with conversing(TRACED) as ask, attached(ask.process.pid) as recorder:
        ask("buffer=256"), ask("spans=1")
        with stalled(recorder):
            deadline = time.monotonic() + 60
            while ask("enabled"):
                assert time.monotonic() < deadline
                ask("spans=10000"), time.sleep(0.1)
        until(lambda: ask("enabled"))
        ask("begin=after"), ask("end")
    assert finished("r.fxt")["after"] == 1 and "recorder was stalled" in recorder.said


def test_a_second_recorder_takes_over_only_from_a_dead_one():
    with conversing(TRACED) as ask:
        with attached(ask.process.pid, trace="first.fxt") as first:
            ask("spans=1")
            with attached(ask.process.pid, trace="second.fxt") as second:
                ask("spans=1")
            first.kill(), first.wait()
        assert ask("spans=1") == 0
        with attached(ask.process.pid, trace="third.fxt"):
            ask("spans=5")
    assert "another recorder" in second.said and finished("second.fxt") == {}
    assert finished("third.fxt") == {"work": 5}


def test_a_program_that_cannot_make_a_buffer_runs_on_and_is_named():
    with conversing("prlimit", "--fsize=1000", TRACED) as ask:
        with attached(ask.process.pid) as recorder:
            assert ask("spans=1") == 0
    warning = (
        f"spans and probes of process {ask.process.pid} are missing:"
        " it cannot make a trace buffer: File too large"
    )
    assert warning in recorder.said
    assert [log["message"] for log in records("r.fxt") if log["type"] == "log"] == [warning]


@pytest.mark.parametrize("room", [5000, 100001])
def test_events_that_the_file_has_no_room_for_are_counted(room):
    limit = [tool("prlimit"), f"--fsize={room}:"]
    program = [tool("prlimit"), "--fsize=unlimited:", TRACED, "spans=20000"]
    record = [UNSPOOL, "record", "--no-scheduling", "--every", 1000, "--", *program]
    lost = re.search(r"(\d+) lost: events \(file could", run(*limit, *record).stderr)
    [path] = files()
    printed = run(UNSPOOL, "cat", "--json", path, status=None).stdout
    kept = printed.count('"category"') - printed.count('"memory"')
    assert kept + int(lost[1]) == 2 * 20000
